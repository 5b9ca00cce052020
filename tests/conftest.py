"""Hypothesis profiles: "quick" is seeded and the default; `--hypothesis-profile deep` is not.

`--blocks` runs the tests with every call cut into blocks on three threads, as a large one is.
"""

import pytest
from hypothesis import HealthCheck, settings
from support.blocks import forced_blocks

_common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=100, derandomize=True, **_common)
settings.register_profile(
    "deep", max_examples=10_000, derandomize=False, print_blob=True, **_common
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--blocks", action="store_true", help="run every call in blocks, on 3 threads")


@pytest.fixture(scope="session", autouse=True)
def _blocks(request):
    if request.config.getoption("blocks"):
        with forced_blocks():
            yield
    else:
        yield
