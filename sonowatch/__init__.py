"""Sonowatch: commands, process supervision and the files they write."""

from importlib.util import find_spec
from pathlib import Path


def _check_own_packages() -> None:
    """Our packages have plain names, so a user's `train.py` beside their script would be imported instead."""
    home = Path(__file__).resolve().parent.parent
    for name in ("stream", "engine", "gui", "train"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() != home / name / "__init__.py":
            raise ImportError(f"{spec.origin} hides Sonowatch's package '{name}': rename or move it")


_check_own_packages()
