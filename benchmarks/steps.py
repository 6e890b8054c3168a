"""Times steps side by side."""

import time
from collections.abc import Callable
from statistics import median


def race(
    steps: dict[str, Callable[[], object]], *, rounds: int = 5, seconds: float = 0.3
) -> dict[str, float]:
    """Median milliseconds of each step. They take turns, so that a busy moment hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for step in steps.values():
        step()
    for _ in range(rounds):
        for name, step in steps.items():
            time.sleep(0.05)  # lets the last library's threads stop spinning
            until = time.perf_counter() + seconds
            while (began := time.perf_counter()) < until:
                step()
                times[name].append(time.perf_counter() - began)
    return {name: 1000 * median(values) for name, values in times.items()}
