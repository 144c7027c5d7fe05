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


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["LYN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A finished run of the default method. Tests that change it take a copy."""
    from helpers import TINY

    from lyn_tf import Config, fit

    folder = tmp_path_factory.mktemp("tiny") / "rün [1]*"
    return fit(Config(**TINY, out=folder / "run", export_to=folder / "export"))


@pytest.fixture(scope="session")
def two_devices():
    """One for all tests: the collective ops of two strategies in a process would get equal keys."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def pytest_configure():
    """Two virtual devices, for the tests of replicas. They must be made before the first op."""
    from lyn_tf.core.runtime import import_tensorflow

    tf = import_tensorflow()
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
