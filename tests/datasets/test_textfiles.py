import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyn_tf.errors import LynError
from lyn_tf.textfiles import MAX_JSON_NESTING, parse_json, read_text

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
    ("encoding", "text"), [("cp1251", "кот"), ("gbk", "小狗"), ("cp1253", "γάτα")]
)
def test_a_doubtful_code_page_names_the_flag_that_settles_it(write, encoding, text):
    path = write("t", f"first\n{text}".encode(encoding))
    with pytest.raises(LynError, match=r"line 2.*--encoding"):
        read_text(path)
    assert read_text(path, encoding) == f"first\n{text}"


def test_the_flag_leaves_utf8_files_alone(write):
    assert read_text(write("t", "café"), "cp1251") == "café"


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("café été\n".encode() + b"caf\xe9", None, "line 2: not valid utf-8"),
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


@given(st.text(alphabet='[]{}"\\a'))
def test_only_brackets_outside_strings_count_as_nesting(text):
    value = text * 50
    for _ in range(MAX_JSON_NESTING // 2):
        value = [{text: value}]
    assert parse_json(json.dumps(value), "f") == value
    with pytest.raises(LynError, match="nested more than"):
        parse_json(json.dumps([text, value]), "f")
