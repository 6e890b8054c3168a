"""Lets the stages of a pipeline of iterators run at the same time."""

import threading
from collections.abc import Generator, Iterable
from itertools import islice
from queue import Empty, Queue
from typing import TypeVar

T = TypeVar("T")
_IN_LINE = 16  # a still, or a few frames, is not worth a thread


def ahead(items: Iterable[T], depth: int = 8) -> Generator[T, None, None]:
    """The same items, and any error after them, made up to `depth` early by another thread.

    Closing the generator waits for that thread, so what `items` reads from can then be closed.
    """
    source, count = iter(items), 0
    for item in islice(source, _IN_LINE):
        count += 1
        yield item
    if count < _IN_LINE:
        return
    ready: Queue[tuple[T] | BaseException | None] = Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in source:
                ready.put((item,))
                if stop.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, name="ahead", daemon=True)
    thread.start()
    try:
        while isinstance(entry := ready.get(), tuple):
            yield entry[0]
        if entry:
            raise entry
    finally:
        stop.set()
        try:
            while True:  # makes room for the thread's last two entries
                ready.get_nowait()
        except Empty:
            thread.join()
