import pytest
from helpers import TINY

from lyn_tf import Config, fit


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A finished run of the default method. Tests that change it take a copy."""
    folder = tmp_path_factory.mktemp("tiny") / "rün [1]*"
    return fit(Config(**TINY, out=folder / "run", export_to=folder / "export"))
