"""Settings that every test shares."""

import os

from hypothesis import HealthCheck, settings

# scikit-learn skips its array API check without this, and SciPy reads it on import.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
os.environ["MPLBACKEND"] = "agg"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
