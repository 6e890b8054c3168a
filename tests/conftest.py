import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# A background job inherits an ignored SIGINT, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Compiled graphs of the tests' packs stay out of the user's cache, and are shared between runs.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache/user")
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # on a busy machine, threads that spin slow torch a hundredfold
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data() -> Path:
    folder = os.environ.get("SONOWATCH_DATA")
    if not folder:
        pytest.skip("SONOWATCH_DATA does not name the public data folder")
    return Path(folder).resolve()


@pytest.fixture
def cleanup():
    """An ExitStack that closes with the test."""
    with ExitStack() as stack:
        yield stack
