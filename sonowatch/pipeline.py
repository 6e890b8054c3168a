"""Capture and the engine as children of this process, on sockets of their own."""

import shutil
import time
from contextlib import ExitStack
from typing import Self

from msgspec import structs

from sonowatch.child import Orders, encode_orders
from sonowatch.monitor import Monitor
from sonowatch.settings import EngineSettings
from sonowatch.supervisor import Child
from stream.capture import CaptureSettings
from stream.endpoints import private_endpoint, private_folder
from stream.replay import Position


class Pipeline:
    """The children start at once and load while the caller builds its window; then enter `monitor`."""

    def __init__(
        self, capture: CaptureSettings, engine: EngineSettings, *, child_module: str = "sonowatch.child"
    ) -> None:
        self._capture_settings = capture
        self._folder = private_folder()
        self._frames = private_endpoint(self._folder, "frames")
        self._findings = private_endpoint(self._folder, "findings")
        self.monitor = Monitor(self._frames, self._findings, from_first_frame=not capture.live)
        engine = structs.replace(engine, lossless=capture.lossless)
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
            for role, orders in (
                ("engine", lambda: self._orders(engine)),
                ("capture", lambda: self._orders(self._resume())),
            ):
                child = Child(role, orders, lossless=capture.lossless, module=child_module)
                stack.callback(child.stop)
                self.monitor.children[role] = child
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _orders(self, settings: CaptureSettings | EngineSettings) -> bytes:
        return encode_orders(
            Orders(settings=settings, frames=self._frames, findings=self._findings, folder=str(self._folder))
        )

    def _resume(self) -> CaptureSettings:
        """A restarted capture carries on after the last frame seen, and waits for nobody."""
        header = self.monitor.board.header
        if header is None:
            return self._capture_settings
        pause = time.monotonic() - self.monitor.board.scene().captured
        start = Position(self.monitor.tally.last_index + 1, header.time + pause, header.lap + 1)
        return structs.replace(self._capture_settings, start=start, wait_for_readers=False)
