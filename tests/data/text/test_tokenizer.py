import csv
import json
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from scipy.io import loadmat

from lyn_tf.data.text import tokenize, tokenizer
from lyn_tf.data.text.lexer import lex

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="the PTB tokenizer needs Java")

AWKWARD = """\
She said "stop" and 'go', then “wait” and ‘no’ -- twice... or more… — fine!
It's the dogs' ball; they can't, WON'T and don’t, I'm sure we'll see he'd go
Cannot gonna wanna gotta lemme gimme 'tis 'twas y'all ma'am o'clock rock'n'roll 'em
Mr. Li met Dr. No. 5 on Elm St. at 9 a.m. in the U.S. etc. but no. five was ill. Ill.
the letter P. The letter Q. stands by J. Smith and an R.
a black-and-white t-shirt's 3-year-old and/or w/ him, pro- and anti- a--b -----
(round) [square] {curly} <unk> <end> <a href="x y"> a < b > c << d &amp; &lt; &quot;e&quot;
1,000 3.5mm -5 +5 .5 10:30 2nd 4x4 1/2 1 1/2 ½ x² 30° 12/25/2020 '90s 90's 6'2" tall
$5 US$5 £3.50 €2 5¢ ¥9 50% #1 #tag @me AT&T b&w C++ a+b=c * ** ~ ^ | \\ _ a_b
call (555) 123-4567 or 555 123 4567, see www.a.com http://a.org/b?c=1 a@b.org img_1.jpg
café naïve Müller İstanbul ΟΔΟΣ собака soft\xadhyphen 😀 ★
wow!! what?! :) ;-( ^_^ dog.cat dog,cat dog., dog,black-white
""".splitlines()


def ptb(texts):
    """pycocoevalcap's tokens, with a line between texts so that none depends on the next."""
    lines = [{"caption": line} for text in texts for line in (" ".join(text.split()), "A x")]
    tokenized = PTBTokenizer().tokenize({0: lines})[0][::2]
    return [line.split(" ") if line else [] for line in tokenized]


def differences(texts):
    pairs = zip(texts, ptb(texts), strict=True)
    return [(text, tokens) for text, tokens in pairs if tokenize(text) != tokens]


@needs_java
def test_awkward_text_equals_ptb():
    assert differences(AWKWARD) == []


@needs_java
def test_shuffled_awkward_text_equals_ptb():
    rng = random.Random(0)
    chunks = [chunk for line in AWKWARD for chunk in line.split() if not set(chunk) & set("<>")]
    texts = [
        " ".join(rng.choice(chunks) + rng.choice(["", "", "", ",", ".", "?"]) for _ in range(4))
        for _ in range(2000)
    ]
    assert differences(texts) == []


@needs_java
def test_flickr8k_equals_ptb_as_pycocoevalcap_calls_it(real_data):
    lines = (real_data / "flickr8k/Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    texts = [line.split("\t")[1] for line in lines]
    assert len(texts) == 40_460
    expected = PTBTokenizer().tokenize({0: [{"caption": text} for text in texts]})[0]
    assert [" ".join(tokenize(text)) for text in texts] == expected


@needs_java
def test_coco_vqg_and_pascal_equal_ptb(real_data):
    texts = []
    for path in (real_data / "coco_mini/annotations").glob("captions*.json"):
        texts += [record["caption"] for record in json.loads(path.read_bytes())["annotations"]]
    for path in (real_data / "vqg").glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            texts += [
                text for row in csv.DictReader(file) for text in row["questions"].split("---")
            ]
    for record in loadmat(real_data / "annotations/pascal50S.mat", simplify_cells=True)["refs"]:
        texts += map(str, record["sent"])
    assert len(texts) > 80_000
    assert differences(texts) == []


@pytest.mark.parametrize("space", ["\n", "\r", "\v", "\f", "\u2028", "\u2029", "\x85", "\xa0"])
def test_every_line_break_is_a_space(space):
    assert tokenize(f"a dog{space}runs (far){space}") == tokenize("a dog runs (far)")


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("一只dog在跑，很快。", "一 只 dog 在 跑 很 快"),
        ("「ホ\u3099ール」です！", "ボ ー ル で す"),
        ("สุนัขวิ่งน้ำ", "สุ นั ข วิ่ ง น้ำ"),
        ("ཁྱི་རྒྱུག།", "ཁྱི རྒྱུ ག"),
        ("एक कुत्ता दौड़ रहा है।", "एक कुत्ता दौड़ रहा है"),
        ("كَلْبٌ يركض، هنا؟", "كَلْبٌ يركض هنا"),
        ("개가 달린다.", "개가 달린다"),
        ("¿Un «cafe\u0301»?", "un café"),
    ],
)
def test_any_language(text, tokens):
    assert tokenize(text) == tokens.split()


@given(st.text())
def test_tokens_are_never_empty_and_hold_no_space_or_line_break(text):
    for token in tokenize(text):
        assert " " not in token
        assert token.splitlines() == [token]


def test_reading_by_chunks_equals_reading_the_whole():
    rng = random.Random(1)
    pieces = [*"aAP15.,-'\"()/<>$   ", "No", "St", "The", "dog", "'s", "cannot", "123", "4567"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        whole = [token for token, _ in lex(text)]
        assert tokenize(text) == whole, text
        assert tokenize(text) == whole, f"{text} when remembered"


def test_memory_is_bounded():
    letters = str.maketrans("0123456789", "abcdefghij")
    text = " ".join(map(str, range(tokenizer.MOST_CHUNKS_REMEMBERED + 10))).translate(letters)
    assert tokenize(text) == text.split()
    assert len(tokenizer._tokens_of) <= tokenizer.MOST_CHUNKS_REMEMBERED
