import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import find_images
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read


def found(dataset):
    """Each name's split, and the file that it was given (a stand-in holds its own path)."""
    return {example.name: (example.split, example.read().decode()) for example in dataset.examples}


def files(dataset):
    return {name: file for name, (_, file) in found(dataset).items()}


def table(*names):
    return "image,caption\n" + "".join(f"{name},text\n" for name in names)


def test_flickr8k_as_it_is_unpacked(tmp_path, write, pictures):
    pictures(*(f"Flicker8k_Dataset/{name}.jpg" for name in "abcd"))
    tokens = "".join(f"{name}.jpg#0\ttext\n" for name in "abcde")
    path = write("Flickr8k_text/Flickr8k.token.txt", tokens)
    write("Flickr8k_text/Flickr8k.lemma.token.txt", tokens)
    for name, split in zip("abc", ("train", "dev", "test"), strict=True):
        write(f"Flickr8k_text/Flickr_8k.{split}Images.txt", f"{name}.jpg\n")
    for source in (tmp_path, path):
        dataset = read(source)
        assert [example.split for example in dataset.examples] == ["train", "val", "test"]
        assert [item.reason for item in dataset.skipped] == ["image not found", "in no split"]
        assert dataset.unlabelled == ()


def test_coco_folder_with_only_the_keys_that_are_used(tmp_path, write, pictures):
    for number, split in enumerate(("train2017", "val2017")):
        pictures(f"{split}/{number}.jpg")
        images = [{"id": number + 70, "file_name": f"{number}.jpg"}]
        texts = [{"image_id": str(number + 70), "caption": "x"}, {"image_id": 9, "caption": "y"}]
        write(f"annotations/captions_{split}.json", {"images": images, "annotations": texts})
    write("annotations/instances_val2017.json", "never parsed")
    dataset = read(tmp_path)
    assert found(dataset) == {
        "0.jpg": ("train", "train2017/0.jpg"),
        "1.jpg": ("val", "val2017/1.jpg"),
    }
    assert [example.aliases for example in dataset.examples] == [("70",), ("71",)]
    assert [item.reason for item in dataset.skipped] == ["no image has this id"] * 2


def test_karpathy_restval_is_training_data(write, pictures):
    pictures("val2014/a.jpg", "train2014/a.jpg")
    image = {"filepath": "val2014", "filename": "a.jpg", "split": "restval", "cocoid": 5}
    dataset = read(write("d.json", {"images": [image | {"sentences": [{"tokens": ["a", "b"]}]}]}))
    assert found(dataset) == {"a.jpg": ("train", "val2014/a.jpg")}
    assert (dataset.examples[0].annotations, dataset.examples[0].aliases) == (("a b",), ("5",))


@pytest.mark.parametrize("place", ["{}/metadata.csv", "{}.csv"])
def test_one_file_name_in_two_split_folders_is_two_pictures(tmp_path, write, pictures, place):
    for split in ("train", "test"):
        pictures(f"{split}/1.jpg")
        write(place.format(split), table("1.jpg"))
    assert found(read(tmp_path)) == {
        "train/1.jpg": ("train", "train/1.jpg"),
        "test/1.jpg": ("test", "test/1.jpg"),
    }


def test_a_name_in_two_image_folders_is_not_guessed(write, pictures):
    pictures("test_images/1.jpg", "train_images/1.jpg")
    assert files(read(write("train.csv", table("1.jpg")))) == {"1.jpg": "train_images/1.jpg"}
    with pytest.raises(LynError, match=r"several image files.*--images"):
        read(write("all.csv", table("1.jpg")))


def test_names_from_another_machine_find_their_files(write, pictures):
    expected = {
        "C:/Users/me/pics/a.jpg": "images/a.jpg",
        "http://example.org/x/b%201.jpg?size=2": "images/b 1.jpg",
        "C.JPG": "images/c.jpg",
        "007": "images/007.png",
        "sub/café.jpg": "images/sub/cafe\u0301.jpg",
    }
    pictures(*expected.values(), "images/7.png")
    assert files(read(write("t.csv", table(*expected).replace("/", "\\", 4)))) == expected


def test_a_missing_image_never_borrows_another_of_its_name(tmp_path, write, pictures):
    pictures("dogs/1.jpg", "dogs/2.jpg", "2.jpg", "3.jpg")
    write("t.csv", table("cats/1.jpg", "cats/2.jpg", "2.jpg", "3.jpg", "dogs/2.jpg"))
    assert list(files(read(tmp_path))) == ["2.jpg", "3.jpg", "dogs/2.jpg"]


def test_names_and_paths_are_literal(write, pictures):
    names = ["*.jpg", "[ab].jpg", "a.jpg", "NA.jpg", "1e3.jpg", "~.jpg", "$HOME.jpg"]
    pictures(*(f"set [1]/{name}" for name in names))
    dataset = read(write("set [1]/t.csv", table(*names)).parent)
    assert files(dataset) == {name: f"set [1]/{name}" for name in names}


def test_a_folder_of_trains_is_not_a_split(tmp_path, write, pictures):
    for name in (f"{kind}/{number}" for kind in ("train", "bus") for number in range(20)):
        pictures(f"{name}.jpg")
        write(f"{name}.txt", "text")
    dataset = read(tmp_path)
    assert len(dataset.examples) == 40
    assert {e.split for e in dataset.examples if e.name.startswith("train/")} != {"train"}


def test_sidecars(tmp_path, write, pictures):
    pictures("train/a.jpg", "train/b.png", "val/a.jpg", "val/bare.jpg", "val/blank.jpg")
    write("train/a.txt", "one\n\ntwo\n")
    write("train/b.png.caption", "three".encode("utf-16"))
    write("val/a.txt", "four")
    write("val/blank.txt", "\n")
    write("val/orphan.txt", "five")
    dataset = read(tmp_path)
    assert [(e.name, e.split, e.annotations) for e in dataset.examples] == [
        ("train/a.jpg", "train", ("one", "two")),
        ("train/b.png", "train", ("three",)),
        ("val/a.jpg", "val", ("four",)),
    ]
    assert [example.name for example in dataset.unlabelled] == ["val/bare.jpg", "val/blank.jpg"]
    assert len(dataset.skipped) == 2


def test_sidecars_in_a_folder_of_their_own(tmp_path, write, pictures):
    pictures("images/a.jpg")
    write("captions/a.txt", "one")
    assert files(read(tmp_path)) == {"images/a.jpg": "images/a.jpg"}
    apart = read(tmp_path / "captions", Reading(images=str(tmp_path / "images")))
    assert files(apart) == {"a.jpg": "images/a.jpg"}


def test_unlabelled_images_are_kept_apart(write, pictures):
    pictures("images/a.jpg", "images/b.jpg", "images/new/c.jpg", "plots/loss.png")
    dataset = read(write("t.csv", "image,caption\nimages/a.jpg,x\nimages/b.jpg,\n"))
    names = ["images/b.jpg", "images/new/c.jpg"]
    assert [(e.name, e.read().decode()) for e in dataset.unlabelled] == [(n, n) for n in names]


def test_few_missing_are_skipped_and_many_stop(write, pictures):
    names = [f"{number}.jpg" for number in range(20)]
    paths = pictures(*names)
    source = write("t.csv", table(*names))
    paths[0].unlink()
    assert [item.place for item in read(source).skipped] == [f"{source}, line 2 (0.jpg)"]
    with pytest.raises(LynError, match=r"line 2.*not found.*--strict"):
        read(source, Reading(strict=True))
    for path in paths[:5]:
        path.unlink(missing_ok=True)
    with pytest.raises(LynError, match=r"5 of 20.*--images.*--allow-missing"):
        read(source)
    assert len(read(source, Reading(allow_missing=True)).examples) == 15
    assert len(read(source, need_images=False).examples) == 20


def test_a_folder_must_have_one_set_of_annotations(tmp_path, write, pictures):
    pictures("a.jpg")
    with pytest.raises(LynError, match="found no annotations"):
        read(tmp_path)
    write("contest.csv", table("a.jpg"))
    write("latest.csv", table("a.jpg"))
    with pytest.raises(LynError, match=r"several files.*contest\.csv, latest\.csv"):
        read(tmp_path)


def test_other_files_in_the_folder_are_passed_over(tmp_path, write, pictures):
    pictures("a.jpg")
    write("t.csv", table("a.jpg"))
    write("package.json", {"name": "photos", "description": "Our photographs"})
    write("todo.txt", "crop them, then label")
    dataset = read(tmp_path)
    assert files(dataset) == {"a.jpg": "a.jpg"}
    assert "package.json" in dataset.notes[0]


def test_find_images(tmp_path, pictures):
    wanted = pictures("[x]/a.PNG", "b.tif")
    pictures("._b.tif", ".cache/c.jpg", "__MACOSX/d.jpg", "e.txt")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == wanted
