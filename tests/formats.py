"""Tiny sets of drawn scenes in the research sets' own layouts.

Each writer fills a folder and returns the path to give to `--data`. A scene is that of its stem.
"""

import csv
import io
import json
from functools import partial

import numpy as np
from PIL import Image

from lyn_tf.data.scenes import COLORS, SHAPES, scene

SPLITS = ["train"] * 16 + ["val"] * 4 + ["test"] * 4
COUNT = len(SPLITS)
TAGS = [
    *COLORS,
    *SHAPES,
    *(f"{color}_{kind}" for color in COLORS for kind in SHAPES),
    *("stacked", "side_by_side"),
]


def tags_of(stem):
    return [tag.replace(" ", "_") for tag in scene(stem).tags()]


def questions_of(stem):
    first, second = scene(stem).first, scene(stem).second
    return [
        f"Why is the {first.kind} {first.color}?",
        f"Who drew the {second.color} {second.kind}?",
        f"Is that {first}?",
        f"Is the {second.kind} really {second.color}?",
        f"How big is the {first.color} {first.kind}?",
    ]


def draw(path, stem=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(io.BytesIO(scene(stem or path.stem).draw())).save(path, "JPEG", quality=90)


def write_lines(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}{end}" for line in lines).encode())


def save_pascal(path, sentences):
    """`sentences` maps an image's name to its references."""
    import scipy.io

    rows = [(name, np.array(texts, object)) for name, texts in sentences.items()]
    scipy.io.savemat(path, {"refs": np.array(rows, [("image", object), ("sent", object)])})


def flickr8k(folder):
    names = [f"{1000 + n}_{n:010x}.jpg" for n in range(COUNT)]
    tokens = []
    for name in names:
        draw(folder / "Flicker8k_Dataset" / name)
        captions = scene(name[:-4]).captions()[:5]
        tokens += [f"{name}#{i}\t{text[:-1]} ." for i, text in enumerate(captions)]
    write_lines(folder / "Flickr8k_text/Flickr8k.token.txt", tokens)
    for split, word in (("train", "train"), ("val", "dev"), ("test", "test")):
        listed = [name for name, own in zip(names, SPLITS, strict=True) if own == split]
        write_lines(folder / f"Flickr8k_text/Flickr_8k.{word}Images.txt", listed)
    return folder


def _karpathy(path, images):
    for number, image in enumerate(images):
        ids = list(range(5 * number, 5 * number + 5))
        captions = scene(image["filename"][:-4]).captions()[:5]
        sentences = [
            {"tokens": text[:-1].lower().split(), "raw": text, "imgid": number, "sentid": own}
            for own, text in zip(ids, captions, strict=True)
        ]
        image |= {"imgid": number, "sentids": ids, "sentences": sentences}
    document = {"images": images, "dataset": path.stem.removeprefix("dataset_")}
    write_lines(path, [json.dumps(document)])
    return path


def flickr30k(folder):
    images = [{"filename": f"{30000 + n}.jpg", "split": split} for n, split in enumerate(SPLITS)]
    for image in images:
        draw(folder / "flickr30k-images" / image["filename"])
    return _karpathy(folder / "dataset_flickr30k.json", images)


def coco(folder):
    images = []
    for number, split in enumerate(["restval"] * 4 + SPLITS[4:], 100):
        home = "train2014" if split == "train" else "val2014"
        name = f"COCO_{home}_{number:012}.jpg"
        draw(folder / home / name)
        images.append({"filepath": home, "filename": name, "split": split, "cocoid": number})
    return _karpathy(folder / "dataset_coco.json", images)


def pascal50s(folder):
    """A test set, with 50 references an image."""
    stems = [f"2008_{n:06}" for n in range(COUNT)]
    for stem in stems:
        draw(folder / "images" / f"{stem}.jpg")
    path = folder / "pascal50S.mat"
    save_pascal(path, {f"{stem}.jpg": (scene(stem).captions() * 9)[:50] for stem in stems})
    return path


def awa(folder, version=2):
    """Twelve classes, each one scene at two sizes. The last three are the test classes."""
    home = folder / ("Animals_with_Attributes" + "2" * (version == 2))
    classes = [f"drawn+animal{n}" for n in range(COUNT // 2)]
    for name in classes:
        for number in (1, 2):
            stem = f"{name}_{10000 * (version == 2) + number:04}"
            path = home / "JPEGImages" / name / f"{stem}.jpg"
            draw(path, name)
            with Image.open(path) as image:
                resized = image.resize((96 + 16 * number,) * 2)
            resized.save(path)
            if version == 2:
                write_lines(home / "licenses" / name / f"{stem}.txt", ["Public domain"])
    for file, names in (("classes.txt", classes), ("predicates.txt", TAGS)):
        write_lines(home / file, (f"{n:6}\t{name}" for n, name in enumerate(names, 1)))
    rows = (" ".join(str(int(tag in tags_of(name))) for tag in TAGS) for name in classes)
    write_lines(home / "predicate-matrix-binary.txt", rows)
    write_lines(home / "trainclasses.txt", classes[:-3])
    write_lines(home / "testclasses.txt", classes[-3:])
    return home


def cub(folder):
    """Labels for each image. As in the original, one image's lines have a stray sixth number."""
    home = folder / "CUB_200_2011"
    classes = [f"{n:03}.Drawn_Bird{n}" for n in (1, 2, 3)]
    names = [f"{classes[n % 3]}/Drawn_Bird_{n:04}_{n + 50}.jpg" for n in range(COUNT)]
    stems = [name.partition("/")[2][:-4] for name in names]
    for name in names:
        draw(home / "images" / name)
    for path, values in {
        folder / "attributes.txt": [f"has_look::{tag}" for tag in TAGS],
        home / "classes.txt": classes,
        home / "images.txt": names,
        home / "image_class_labels.txt": [n % 3 + 1 for n in range(COUNT)],
        home / "train_test_split.txt": [int(split != "test") for split in SPLITS],
    }.items():
        write_lines(path, (f"{n} {value}" for n, value in enumerate(values, 1)))
    present = np.array([[tag in tags_of(stem) for tag in TAGS] for stem in stems], int)
    lines = (
        f"{i + 1} {j + 1} {value} 3 {'0  ' * (i == 4)}1.509"
        for (i, j), value in np.ndenumerate(present)
    )
    write_lines(home / "attributes/image_attribute_labels.txt", lines)
    shares = (" ".join(map(str, 100 * present[n::3].mean(axis=0))) for n in range(3))
    write_lines(home / "attributes/class_attribute_labels_continuous.txt", shares)
    return home


def corel5k(folder):
    """An image has five of its tags."""
    lines = {"train": [], "test": []}
    for number, split in enumerate(SPLITS, 1000):
        split = "test" if split == "test" else "train"
        draw(folder / split / f"{number}.jpeg")
        words = [TAGS.index(tag) + 1 for tag in tags_of(str(number))[:5]]
        lines[split].append(" ".join(map(str, [number, *words])) + " ")
    write_lines(folder / "words", TAGS, "\r\n")
    write_lines(folder / "training_label", lines["train"], "\r\n")
    write_lines(folder / "test_label", lines["test"], "\r\n")
    return folder


def vqg(folder, source):
    """`source` is coco, flickr or bing."""
    rows = {split: [] for split in SPLITS}
    for number, split in enumerate(SPLITS, 100):
        key = {
            "coco": str(number),
            "flickr": f"{number}__7205{number}",
            "bing": f"{number:08x}-0000-4000-8000-{number:012x}",
        }[source]
        stem = f"COCO_train2014_{number:012}" if source == "coco" else key
        draw(folder / "images" / f"{stem}.jpg")
        file = f"train2014/./{stem}.jpg" if source == "coco" else f"{number}/photo.jpg"
        row = {"image_id": key, "image_url": f"https://example.org/{file}"}
        row |= {"query_term": "shapes"} if source == "bing" else {}
        row["questions"] = "---".join(questions_of(stem))
        row |= {"captions": "---".join(scene(stem).captions()[:5])} if source == "bing" else {}
        rows[split].append(row)
    for split, own in rows.items():
        with (folder / f"{source}_{split}_all.csv").open("w", encoding="utf-8", newline="") as out:
            writer = csv.DictWriter(out, list(own[0]))
            writer.writeheader()
            writer.writerows(own)
    return folder


WRITERS = {
    "flickr8k": flickr8k,
    "flickr30k": flickr30k,
    "coco": coco,
    "pascal50s": pascal50s,
    "awa": awa,
    "cub": cub,
    "corel5k": corel5k,
    **{f"vqg-{source}": partial(vqg, source=source) for source in ("coco", "flickr", "bing")},
}
