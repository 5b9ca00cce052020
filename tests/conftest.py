"""Hypothesis profiles: "quick" is seeded and the default; `--hypothesis-profile deep` is not."""

from hypothesis import HealthCheck, settings

_common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=100, derandomize=True, **_common)
settings.register_profile(
    "deep", max_examples=10_000, derandomize=False, print_blob=True, **_common
)
settings.load_profile("quick")
