"""Inputs for benchmarks: the demo cine at any size and length, as a file or from a network sender."""

import socket
import subprocess
from itertools import cycle, islice
from pathlib import Path

import av
import cv2

from sonowatch.commands.monitoring import demo_cine
from stream.frames import Array
from stream.sources import open_recording

Size = tuple[int, int]


def demo_clip(path: Path, size: Size = (640, 480), *, rate: int = 30, seconds: float = 4) -> Path:
    """H.264 in colour, padded to `size`, with a key frame twice a second."""
    with open_recording(demo_cine()) as recording:
        pictures = [frame.pixels for frame in recording]
    width = round(pictures[0].shape[1] * size[1] / pictures[0].shape[0])
    left = max(size[0] - width, 0) // 2
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "crf": "18", "bf": "0", "g": str(max(rate // 2, 1))}
        stream = container.add_stream("libx264", rate=rate, options=options)
        stream.width, stream.height = size
        for pixels in islice(cycle(pictures), round(rate * seconds)):
            scaled = cv2.resize(pixels, (size[0] - 2 * left, size[1]), interpolation=cv2.INTER_CUBIC)
            padded: Array = cv2.copyMakeBorder(scaled, 0, 0, left, left, cv2.BORDER_CONSTANT)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(padded, format="rgb24")))
        container.mux(stream.encode())
    return path


def free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Sender:
    """The `ffmpeg` program, looping a clip to a udp:// address or an RTSP server."""

    def __init__(self, clip: Path, url: str) -> None:
        protocol = ["-f", "mpegts"] if url.startswith("udp") else ["-f", "rtsp", "-rtsp_transport", "tcp"]
        reading = ["-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", str(clip)]
        self._command = ["ffmpeg", *reading, "-c", "copy", "-flush_packets", "1", *protocol, url]
        self.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        self._process = subprocess.Popen(self._command)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
