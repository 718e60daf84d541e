import os
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes run side by side, and idle BLAS threads would spin on each other's cores.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("WEAKLABEL_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the real data sets are absent")
    return folder
