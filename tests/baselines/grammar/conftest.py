import pytest
from baselines.grammar.made_up import corpus, write_wordnet

from lyn_tf.baselines.grammar.statistics import Statistics


@pytest.fixture(scope="session")
def wordnet_folder(tmp_path_factory):
    return write_wordnet(tmp_path_factory.mktemp("wordnet"))


@pytest.fixture
def wordnet(wordnet_folder, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", str(wordnet_folder))


@pytest.fixture
def statistics(wordnet):
    return Statistics.fit(corpus())
