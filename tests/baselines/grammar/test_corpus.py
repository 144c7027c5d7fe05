"""CoNLL-U and plain text, as people save them."""

import gzip
import re
import sys
import unicodedata
from pathlib import Path

import pytest
from baselines.grammar.samples import conllu, phrase, sentences

from lyn_tf.baselines.grammar import parser
from lyn_tf.baselines.grammar.conllu import ROOT, Word, is_conllu
from lyn_tf.baselines.grammar.corpus import read_captions, read_corpus
from lyn_tf.baselines.grammar.ordering.phrases import phrases_of
from lyn_tf.core.errors import LynError
from lyn_tf.data import Dataset, Example

# "sea" modifies "water", and not "tank". "available" follows its noun, and "York" is a name.
TREEBANK = """\
# text = Big sea water tanks available aren't two naïve old New York's
1 Big big ADJ JJ _ 4 amod _ _
2 sea sea NOUN NN _ 3 compound _ _
3 water water NOUN NN _ 4 compound:nn _ _
4 tanks tank NOUN NNS _ 0 root _ _
5 available available ADJ JJ _ 4 amod _ _
6-7 aren't _ _ _ _ _ _ _ _
6 are be AUX VBP _ 4 cop _ _
7 n't not PART _ _ 4 advmod _ _
7.1 are be AUX VBP _ _ _ 4:cop _

1 old old ADJ JJ _ 3 amod _ _
2 New New ADJ NNP _ 3 amod _ _
3 York York PROPN NNP _ 0 root _ _

1 two two NUM CD _ 5 nummod _ _
2 naïve naïve ADJ JJ _ 5 amod _ _
3 # # SYM NN _ 5 punct _ _
4 old old ADJ JJ _ 5 amod _ _
5 men man NOUN NNS _ 0 root _ _
""".replace(" ", "\t")
PHRASES = [phrase("big water tanks"), phrase("naïve old men")]


def read(data, name="trees.conllu"):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_corpus(Path(name))


def test_words_and_phrases_by_hand():
    first, second, third = read(TREEBANK)
    assert (len(first), len(second), len(third)) == (7, 3, 5)
    assert first[2:4] == (
        Word("water", "NOUN", "NN", 3, "compound"),
        Word("tanks", "NOUN", "NNS", ROOT, "root"),
    )
    assert first[6] == Word("n't", "PART", "PART", 3, "advmod")
    assert phrases_of([first, second, third]) == PHRASES


def test_a_phrase_has_from_two_to_six_modifiers():
    found = phrases_of(sentences("a " * count + "box" for count in range(9)))
    assert [len(each.modifiers) for each in found] == [2, 3, 4, 5, 6]


SAVED = {
    "Windows": TREEBANK.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": TREEBANK.encode("utf-16"),
    "decomposed": unicodedata.normalize("NFD", TREEBANK),
    "capitals": TREEBANK.upper(),
    "spaces": TREEBANK.replace("\t", "   "),
    "padded": TREEBANK.replace("\n", "\t\t \n "),
    "no empty lines": TREEBANK.replace("\n\n", "\n").strip(),
    "more empty lines": TREEBANK.replace("\n", "\n\n"),
    "joined": TREEBANK.replace("\n\n", "\n\n\ufeff# sent_id = 2\n"),
    "quoted comment": '"# text = Well, ""yes"""\t\t\n' + TREEBANK,
}


@pytest.mark.parametrize("name", ["trees.conllu", "trees.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_is_saved(way, name):
    assert phrases_of(read(SAVED[way], name)) == PHRASES


def test_gzip():
    packed = gzip.compress(SAVED["Windows"])
    assert phrases_of(read(packed, "trees.conllu.GZ")) == PHRASES
    for damaged in (packed[:-20], TREEBANK):
        with pytest.raises(LynError, match=r"trees\.gz is not gzipped.*unpack it"):
            read(damaged, "trees.gz")


@pytest.mark.parametrize("name", ["trees.conllu", "trees.txt"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My trees\n" + TREEBANK, "line 1: CoNLL-U has 10 columns.*has 2.*put # before it"),
        (TREEBANK.replace("\t", ";"), "line 2: CoNLL-U has 10 columns with tabs"),
        (TREEBANK[:-12], "line 20: CoNLL-U has 10 columns"),
        (TREEBANK.replace("2\tsea", "9\tsea"), "line 3: word 2 of a sentence has the number '9'"),
        (TREEBANK.replace("2\tsea", "2.\tsea"), "line 3: word 2 of a sentence has the number '2.'"),
        (TREEBANK.replace("3\tcompound", "_\t_"), "line 3: the head '_' is no other word"),
        (TREEBANK.replace("3\tcompound", "2\tcompound"), "line 3: the head '2'"),
        (TREEBANK.rpartition("5\tmen")[0], "line 16: the head '5'"),
        (re.sub(r"(?m)^(\d)\t", r"\1.0\t", TREEBANK), "line 2: word 1 .* the number '1.0'"),
        (re.sub(r"(?m)^(\d)\t", r"\1E+00\t", TREEBANK), "line 2: word 1 .* the number '1E"),
        (re.sub(r"(?m)^(\d)\t\S+", r"\1\t", TREEBANK), "line 2: the second column is empty"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_damage_is_named_and_never_parsed_as_prose(text, message, name):
    with pytest.raises(LynError, match=f"{name}, {message}"):
        read(text, name)


def test_prose_with_numbers_and_tabs_is_not_conllu():
    assert is_conllu(conllu(["a box"]))
    assert not is_conllu("1\tA big red box\n2 big red dogs run in a park by the sea\n# 3")


def test_a_long_line_is_refused_before_parsing():
    with pytest.raises(LynError, match=r"a\.txt, line 2: over 10,000 characters"):
        read("A box.\n" + "big " * 2501, "a.txt")


DATA = Dataset(
    "data",
    "made up",
    (Example("a", "train", ("A red  box!", "A cup.")), Example("b", "test", ("A cup", "A Hat."))),
)


def test_captions_count_once_and_held_out_references_not_at_all():
    texts = ["a red box", "a hat", "a pen", "a cup"]
    Path("more.conllu").write_text(conllu(texts[:3]))
    found = read_captions(DATA, Path("more.conllu"))
    assert (found.trees, found.texts) == (sentences(["a red box", "a pen"]), ["A cup."])
    Path("more.txt").write_text("\n".join(texts))
    found = read_captions(DATA, Path("more.txt"))
    assert (found.texts, found.held_out) == (["a red box", "a pen", "a cup"], 1)


@pytest.mark.parametrize(
    "text",
    ["a.jpg#0\tA dog.", "image,caption\nb.PNG,A dog.", '[\n {"caption": "A dog."}]', '["A dog."]'],
)
def test_a_table_is_no_text_corpus(text):
    Path("more.txt").write_text(text)
    with pytest.raises(LynError, match=r"more\.txt is a table or JSON: give only its captions"):
        read_captions(DATA, Path("more.txt"))


def test_without_spacy_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    parser._pipeline.cache_clear()
    with pytest.raises(LynError, match=r"a\.txt is plain text.*pip install.*en_core_web_sm"):
        read("A big red box.", "a.txt")
    assert read("\n \n", "a.txt") == []


@pytest.mark.slow
def test_plain_text_is_parsed():
    pytest.importorskip(parser.MODEL)
    text = "Little brown dogs chase a big  red ball. It is old.\r\n\r\nI met a tall red-haired man."
    expected = ["little brown dogs", "big red ball", "tall red-haired man"]
    assert phrases_of(read(text.encode("utf-16"), "a.txt")) == list(map(phrase, expected))
