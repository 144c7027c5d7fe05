import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read

EXPECTED = {"a.jpg": ("A dog, running",), "b.jpg": ("NA",)}


@pytest.fixture
def texts(write):
    def texts(content, name="t.txt", **flags):
        dataset = read(write(name, content), Reading(**flags), need_images=False)
        return {example.name: example.annotations for example in dataset.examples}

    return texts


@pytest.mark.parametrize(
    "content",
    [
        'image,caption\r\na.jpg,"A dog, running"\r\nb.jpg,NA',
        "sep=;\nFile Name;Alt Text\na.jpg;A dog, running\nb.jpg;NA\n",
        'Our "photos, 2024\n,,\nimage,caption,\n\na.jpg,"A dog, running",\n,,\nb.jpg,NA,\n',
        "CAPTION\tid\tIMAGE\nA dog, running\t1\t.\\a.jpg\nNA\t2\t b.jpg \n",
        'image, caption\na.jpg, "A dog, running"\nb.jpg, NA\n',
        "image,caption\na.jpg,A dog, running\nimage,caption\nb.jpg,NA\n",
        "a.jpg,A dog, running\nb.jpg,NA\n",
        "a.jpg|A dog, running\nb.jpg|NA\n",
        'image,caption_1,caption_2\na.jpg,"A dog, running",\nb.jpg,,NA\n',
        ",image,description,caption\n0,a.jpg,x,\"['A dog, running']\"\n1,b.jpg,y,NA\n",
        "image_name| comment_number| comment\na.jpg| 0| A dog, running\nb.jpg| 4   NA\n",
        "Captions\na.jpg#0\tA dog, running\n\nb.jpg#0    NA\n",
        'a.jpg#0\t"A dog, running"\t\nb.jpg#0\tNA\t\n',
        '"a.jpg#0";"A dog, running"\n"b.jpg#0";"NA"\n',
        '{"Image": "a.jpg", "text": "A dog, running"}\n\n{"image": "b.jpg", "Text": ["NA"]}',
        '{"data": [{"path": "a.jpg", "alt": "A dog, running"}, {"path": "b.jpg", "alt": "NA"}]}',
    ],
)
def test_files_as_people_save_them(texts, content):
    assert texts(content) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('"Stop" says the sign', ('"Stop" says the sign',)),
        ('"Stop", says the sign', ('"Stop", says the sign',)),
        ('He said, "hi", and left', ('He said, "hi", and left',)),
        ('"A dog, running" ', ("A dog, running",)),
        ('"Two\nlines" ', ("Two\nlines",)),
        (r'"A \" stop \" , red"', ('A " stop " , red',)),
        ('A 5" nail', ('A 5" nail',)),
        (r'"He said \"hi\" twice"', ('He said "hi" twice',)),
        ("['one' 'two']", ("one", "two")),
        ("[sic] a dog", ("[sic] a dog",)),
        ("[1]", ("[1]",)),
        ("a---b", ("a---b",)),
    ],
)
def test_a_cell_is_text_unless_it_is_plainly_more(texts, cell, expected):
    assert texts(f"image,caption\na.jpg,{cell}\nb.jpg,x")["a.jpg"] == expected


def test_flags_name_other_columns(write):
    path = write("t.csv", "Bild;Titel;text;Teil\n007;eins|zwei;no;Validation\n")
    flags = Reading(
        image_column="bild", text_column="Titel", split_column="Teil", list_separator="|"
    )
    (example,) = read(path, flags, need_images=False).examples
    assert (example.name, example.split, example.annotations) == ("007", "val", ("eins", "zwei"))


def test_the_task_chooses_between_captions_and_questions(texts):
    content = "image,caption,question\na.jpg,A dog,Whose?\n"
    assert texts(content) == {"a.jpg": ("A dog",)}
    assert texts(content, task="question") == {"a.jpg": ("Whose?",)}


def test_a_tag_is_kept_whole(texts):
    record = {"image": "a.jpg", "tags": ["C++", "^_^", "New York, NY"]}
    assert texts(record) == {"a.jpg": ("C++", "^_^", "New York, NY")}


def test_half_a_character_in_json_can_still_be_written(texts):
    assert texts('{"a.jpg": "dog \\ud83d"}') == {"a.jpg": ("dog \ufffd",)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,alt,description\na.jpg,x,y", "'alt', 'description'; choose with --text-column"),
        ("image,price\na.jpg,3", "no text column.*--text-column"),
        ("thing,caption\na,x", "no image column.*--image-column"),
        ("a.jpg,x,train\nb.jpg,y,test", "line 1.*no headings"),
        ("image,caption,split\na.jpg,x, y,train", "line 2: 4 cells under 3 headings"),
        ('image,caption\na.jpg,"x\nb.jpg,y', "line 2: a quote is opened"),
        ('image,caption\na.jpg,"x\nb.jpg,"y"', "line 2: a quote is opened"),
        ('image,caption\na.jpg,"Stop, now" it says', "line 2: .*around the whole cell"),
        ('image,caption\na.jpg,"x\nb.jpg,y 5"', "line 2: a quote is not closed until"),
        ("image,caption,split\na.jpg,x,holdout", "line 2: the split 'holdout'"),
        ("image,caption,split\na.jpg,x,train\na.jpg,y,test", "line 3.*both train and test"),
        ("image,caption\n", "no annotations"),
        ("image,caption\na.jpg,\n", "no annotations"),
        ("\n", "is empty"),
        ("a.jpg#0\tx\nb.jpg#0\ty\nstray", "line 3"),
        ('{"image": "a.jpg", "text": "x"}\n{"image": }', "line 2, column 11"),
        (
            '{"image": "a.jpg", "text": "x"}\n{"image": "b.jpg", "text": {"a": 1}}',
            "line 2: expected",
        ),
        ({"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": []}]}, "captions_"),
        ({"images": [3], "annotations": [{"image_id": 1, "caption": "x"}]}, r"images\[0\]"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"MATLAB 5.0 and no more", "cannot read this MATLAB file"),
        pytest.param("image,caption\na.jpg," + "x" * 10_001, "line 2.*limit of 10,000", id="text"),
        pytest.param("image,caption\n" + "x" * 1_000_001, "line 2.*limit of 1,000,000", id="line"),
        pytest.param("[" * 100_000, "nested too deeply", id="nesting"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(texts, content, message):
    with pytest.raises(LynError, match=rf"t\.txt.*{message}"):
        texts(content)
