"""`analyze`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import structs
from typer import Argument, Option, Typer

from sonowatch.commands import options as o


def register(app: Typer) -> None:
    app.command()(analyze)


def analyze(
    paths: Annotated[list[Path], Argument(help="Files and folders.", readable=False)],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a .jsonl for each file, and summary.csv.")],
    map_kind: Annotated[
        Literal["rolling", "exact"], Option("--map", help="exact is the paper's 100 steps a window: slow.")
    ] = "rolling",
    monte_carlo: Annotated[
        bool, Option("--monte-carlo", help="Add each frame's probability of being ICD.")
    ] = False,
    opaque_names: Annotated[
        bool, Option("--opaque-names", help="Name outputs by id, with the key in DIR.key.csv.")
    ] = False,
    overwrite: o.OverwriteOption = False,
    pack: o.PackOption = None,
    backend: o.BackendOption = "auto",
    exam: o.ExamOption = None,
    crop: o.CropOption = None,
) -> None:
    """Analyse recordings, every frame and window, with no window on screen."""
    from sonowatch import archive

    settings = o.engine_settings(pack, backend, exam, crop)
    archive.analyze(
        paths,
        out,
        structs.replace(settings, threads=None, exact_map=map_kind == "exact"),
        monte_carlo=monte_carlo,
        opaque_names=opaque_names,
        overwrite=overwrite,
    )
