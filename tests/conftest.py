import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is no part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LYN_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set LYN_TEST_DATA to a folder that holds flickr8k/")
    return folder
