"""A pack loaded on a back end."""

from functools import cached_property
from pathlib import Path

from engine.backends.base import Backend, Runner, load_checked
from engine.backends.choose import FASTEST_FIRST, choose
from engine.pack import Calibration, Graph, HeartModel, MapKind, Pack, open_pack
from stream.errors import InputError
from stream.findings import FORMAT, Start
from stream.frames import Exam


class HeartRunners:
    """One heart model's graphs. Each is loaded and checked when it is first needed."""

    def __init__(self, backend: Backend, folder: Path, heart: HeartModel, map_kind: MapKind) -> None:
        self._backend, self._folder, self._heart, self._exact = backend, folder, heart, map_kind == "exact"

    @cached_property
    def map(self) -> Runner:
        graph = self._heart.rolling
        if not self._exact:
            return self._load(graph)
        from engine.backends.torch_reference import Torch
        from engine.networks.programs import build_program

        backend = Torch()
        program = build_program("exact", graph.network, self._folder / graph.weights, half=backend.cuda)
        return backend.runner(program, graph)

    @cached_property
    def settling(self) -> Runner | None:
        return None if self._exact else self._load(self._heart.settling)

    @cached_property
    def chamber(self) -> Runner | None:
        return self._load(self._heart.chamber) if self._heart.chamber else None

    @cached_property
    def reconstruction(self) -> Runner:
        return self._load(self._heart.reconstruction)

    def load_now(self) -> None:
        _ = self.map, self.settling, self.chamber

    def _load(self, graph: Graph) -> Runner:
        return load_checked(self._backend, self._folder, graph)


class Model:
    """Holds no state of a recording, so one serves many analyses, one after another.

    `threads` is for the view network, and None takes every core. `exact_map` runs the paper's 100 steps for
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
        self.backend, (self.views, self.hearts), self._notes = choose(backend, threads, self._load)

    def _load(self, backend: Backend) -> tuple[Runner, dict[str, HeartRunners]]:
        folder, manifest = self.pack.folder, self.manifest
        hearts = {
            view: HeartRunners(backend, folder, heart, self.map_kind)
            for view, heart in manifest.hearts.items()
        }
        # The slowest back end has none to give way to, so the first finding need not wait for its checks.
        if backend.name != FASTEST_FIRST[-1] or self.map_kind == "exact":
            for runners in hearts.values():
                runners.load_now()
        return load_checked(backend, folder, manifest.views.graph), hearts

    def calibration(self, view: str) -> Calibration:
        if found := self.manifest.hearts[view].calibrations.get(self.map_kind):
            return found
        raise InputError(
            f"pack {self.manifest.name} has no threshold for exact MAP: calibrate it with --exact"
        )

    def start(self, exam: Exam) -> Start:
        manifest = self.manifest
        for view in manifest.hearts:
            self.calibration(view)  # refused now, not at the first window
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
