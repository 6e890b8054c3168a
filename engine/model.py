"""A pack loaded on a back end."""

from functools import cached_property, partial
from pathlib import Path

from engine.backends.base import Backend, Runner, load_checked
from engine.backends.choose import choose
from engine.pack import Graph, MapKind, Pack, open_pack
from stream.errors import InputError
from stream.findings import FORMAT, Start
from stream.frames import Exam


class Model:
    """Holds no state of a recording, so one serves many analyses, one after another.

    `threads` is for each lane, and None takes every core. `exact_map` runs the paper's 100 steps for
    each window, in torch.
    """

    def __init__(
        self,
        pack: Path | Pack | None = None,
        *,
        backend: str = "auto",
        threads: int | None = None,
        exact_map: bool = False,
    ) -> None:
        self.pack = pack if isinstance(pack, Pack) else open_pack(pack)
        self.manifest = self.pack.manifest
        self.map_kind: MapKind = "exact" if exact_map else "rolling"
        self.backend, (self.views, self.maps, self.chambers), self._notes = choose(
            backend, threads, self._load
        )

    def _load(self, backend: Backend) -> tuple[Runner, dict[str, Runner], dict[str, Runner]]:
        load = partial(load_checked, backend, self.pack.folder)
        load_map = self._exact_map if self.map_kind == "exact" else load
        hearts = self.manifest.hearts.items()
        return (
            load(self.manifest.views.graph),
            {view: load_map(heart.rolling) for view, heart in hearts},
            {view: load(heart.chamber) for view, heart in hearts if heart.chamber},
        )

    def _exact_map(self, graph: Graph) -> Runner:
        from engine.backends.torch_reference import Torch
        from engine.networks.programs import build_program

        backend = Torch()
        program = build_program("exact", graph.network, self.pack.folder / graph.weights, half=backend.cuda)
        return backend.runner(program, graph)

    @cached_property
    def reconstructions(self) -> dict[str, Runner]:
        hearts = self.manifest.hearts.items()
        return {
            view: load_checked(self.backend, self.pack.folder, heart.reconstruction) for view, heart in hearts
        }

    def start(self, exam: Exam) -> Start:
        manifest = self.manifest
        if any(self.map_kind not in heart.calibrations for heart in manifest.hearts.values()):
            raise InputError(
                f"pack {manifest.name} has no threshold for exact MAP: calibrate it with --exact"
            )
        return Start(
            format=FORMAT,
            pack=manifest.name,
            pack_id=manifest.id,
            backend=self.backend.name,
            backend_notes=self._notes,
            exam=exam,
            views=manifest.views.labels,
            ocd_threshold=manifest.views.threshold,
            reference_hearts={view: heart.reference_hearts for view, heart in manifest.hearts.items()},
        )
