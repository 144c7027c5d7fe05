import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data.sources import read
from lyn_tf.evaluation.metrics.results import read_results

RUSSIAN = "Собака бежит по зелёной траве рядом с домом.\nДвое детей играют в мяч на берегу моря.\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["a.jpg,café 犬 🐕\n", RUSSIAN, "草地上的狗在跑\n"])
def test_unicode_is_read_with_or_without_a_mark(write, text, encoding, mark):
    assert read_text(write("t", (mark + text).encode(encoding))) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "A café"),
        ("cp1252", "It’s a “dog” – £5, 20°C, 3 m²"),
        ("cp1252", "Ein großer Hund läuft über die Straße"),
        ("cp1252", "Un garçon à côté d’une fenêtre, près du cœur"),
        ("cp1252", "¿Qué come el niño pequeño?"),
        ("cp1252", "A naïve señor in São Paulo eats smørrebrød"),
        ("cp1250", "Mały chłopiec biegnie przez łąkę"),
        ("cp1250", "Černý pes běží přes řeku"),
        ("cp1254", "Küçük kız bahçede koşuyor ve ağaca bakıyor"),
        ("mac_roman", "It’s a café"),
        ("cp1251", RUSSIAN),
        ("cp932", "犬が公園の芝生の上を走っています。\n二人の子供が海辺でボールで遊んでいます。"),
    ],
)
def test_code_pages_are_worked_out(write, encoding, text):
    assert read_text(write("t", text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "кот"),
        ("gbk", "狗"),
        ("cp1253", "γάτα"),
        ("cp1252", "a £5 note"),
        ("cp1252", "A café"),  # its last byte could begin a UTF-8 character
        ("shift_jis", "a\\b 犬"),
        ("utf-16-le", "dog"),
    ],
)
def test_the_flag_names_the_encoding(write, encoding, text):
    assert read_text(write("t", text.encode(encoding)), encoding) == text


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cf"])))
def test_short_utf8_is_read_as_utf8(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == read_text(path, "cp1251") == text


@pytest.mark.parametrize("text", ["+/v8 a", "~{<:Ky2;S{#~}", "a dog\n" * 200_000 + "é"], ids=len)
def test_utf8_that_begins_like_another_encoding_is_read_as_utf8(write, text):
    assert read_text(write("t", text)) == text


def test_the_flag_leaves_utf8_files_alone(write):
    assert read_text(write("t", "café"), "cp1251") == "café"


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("café été\n".encode() + b"caf\xe9 au lait", "utf-8", "line 2: not valid utf-8"),
        (b"a long enough first line\nand a \0 zero.", None, "line 2: a zero byte"),
        (b"a", "klingon", "unknown --encoding"),
        (b"a", "base64", "unknown --encoding"),
    ],
)
def test_damaged_text_is_refused(write, data, encoding, message):
    with pytest.raises(LynError, match=message):
        read_text(write("t", data), encoding)


def test_line_endings_become_newlines(write):
    assert read_text(write("t", "a\r\nb\rc\r\r\nd\u2028e")) == "a\nb\nc\nd\u2028e"


def test_bad_json_is_located():
    with pytest.raises(LynError, match=r"f\.json, line 2, column 6"):
        parse_json('{"a": 1,\n"b": }', "f.json")


@pytest.mark.parametrize("reader", [read, read_results])
@pytest.mark.parametrize(
    "shape",
    [
        '[{"image": "a.jpg", "caption": "x"}, %s]',
        '{"image": "a.jpg", "caption": %s}',
        '{"image": "a.jpg", "caption": "x"}\n{"image": %s, "caption": "x"}',
        '{"images": [{"id": %s, "file_name": "a.jpg"}], "annotations": [{"caption": "x"}]}',
        '{"images": [{"filename": "a.jpg", "split": %s, "sentences": [{"raw": "x"}]}]}',
    ],
)
def test_json_of_any_depth_gives_a_one_line_error(write, reader, shape):
    """JSON that is just shallow enough for the parser must not crash the code after it."""
    limit = sys.getrecursionlimit()
    for depth in [*range(limit - 150, limit), 300_000]:
        with pytest.raises(LynError, match=r"t\.json") as caught:
            reader(write("t.json", shape % ("[" * depth + "]" * depth)))
    assert "nested too deeply" in str(caught.value)


def test_sidecars_are_judged_together_and_the_guess_is_told(write, capsys):
    texts = ["A man eats crêpes.", "A naïve dog.", "It costs £5.", "A man’s piñata.", "A café."]
    for number, text in enumerate(texts):
        write(f"set/{number}.png", bytes([number]))
        folder = write(f"set/{number}.txt", text.encode("cp1252" if number < 4 else "utf-8")).parent
    assert [example.annotations[0] for example in read(folder).examples] == texts
    assert capsys.readouterr().err.count("is read as cp1252") == 1
