"""Sonowatch: the Python API (see docs/api.md), the commands, and the files they write.

The API's names are imported on first use, because every command and child process imports this package.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sonowatch.api import Analyzer, Session, heatmap, open_pack
    from sonowatch.subscription import subscribe
    from stream.errors import InputError, SonowatchError
    from stream.findings import Finding, FrameFinding, Start, Summary, Unscored, WindowFinding

__version__ = "0.1.0"
__all__ = [
    "Analyzer",
    "Finding",
    "FrameFinding",
    "InputError",
    "Session",
    "SonowatchError",
    "Start",
    "Summary",
    "Unscored",
    "WindowFinding",
    "heatmap",
    "open_pack",
    "subscribe",
]

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sonowatch' has no attribute {name!r}")
        lightest_first = ("stream.errors", "stream.findings", "sonowatch.subscription", "sonowatch.api")
        modules = map(import_module, lightest_first)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def _check_own_packages() -> None:
    """Our packages have plain names, so a user's `train.py` beside their script would be imported instead."""
    home = Path(__file__).resolve().parent.parent
    for name in ("stream", "engine", "gui", "train"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() != home / name / "__init__.py":
            raise ImportError(f"{spec.origin} hides Sonowatch's package '{name}': rename or move it")


_check_own_packages()
