"""A made-up WordNet and corpus, small enough to count by hand."""

from pathlib import Path

from lyn_tf.baselines.grammar.conllu import read_conllu
from lyn_tf.baselines.grammar.scene import Detection

# Each synset and its hypernym. A word's senses are in this order, and "table" is first abstract.
SYNSETS = [
    *[("entity", None), ("physical_entity", "entity"), ("abstraction", "entity")],
    *[("table", "abstraction"), ("trick", "abstraction"), ("animal", "physical_entity")],
    *[(word, "animal") for word in ("dog", "puppy", "owl", "goose", "sheep", "fox", "pony")],
    *[("person", "physical_entity"), ("man", "person"), ("instrumentality", "physical_entity")],
    *[(word, "instrumentality") for word in ("table", "ball", "bench", "glass", "glasses")],
    *[(word, "physical_entity") for word in ("grass", "park", "side")],
    *[(word, "physical_entity") for word in ("circle", "square", "triangle")],
]
PARTS = {"NN": "NOUN", "JJ": "ADJ", "VB": "VERB", "DT": "DET", "IN": "ADP", "CC": "CCONJ"}


def write_wordnet(folder):
    """In the format of WordNet's database files."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    senses, data = {}, ["  1 A licence comes first."]
    for number, (word, above) in enumerate(SYNSETS):
        pointers = f"001 @ {senses[above][0]} n 0000" if above else "000"
        senses.setdefault(word, []).append(f"{number:08}")
        data.append(f"{number:08} 03 n 01 {word} 0 {pointers} | a gloss with @ in it")
    files = {
        "data.noun": data,
        "index.noun": [f"{w} n {len(s)} 1 @ {len(s)} 0 {' '.join(s)}" for w, s in senses.items()],
        "noun.exc": ["geese goose", "men man"],
        "index.verb": [f"{verb} v 1 0 1 0 0" for verb in ("be", "chase", "run", "sit", "sleep")],
        "verb.exc": ["is be", "running run", "sitting sit"],
    }
    for name, lines in files.items():
        (folder / name).write_text("  \n".join(lines) + "\n")
    return folder


def conllu(texts):
    """From sentences whose words are written as form/tag/head/relation."""
    lines = []
    for text in texts:
        for number, word in enumerate(text.split(), 1):
            form, tag, head, relation = word.split("/")
            part = PARTS.get(tag[:2], "X")
            lines.append(f"{number}\t{form}\t_\t{part}\t{tag}\t_\t{head}\t{relation}\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


def parsed(texts):
    return list(read_conllu(conllu(texts), "sample"))


# Each sentence, with its number of copies.
CORPUS = {
    "A/DT/4/det big/JJ/4/amod brown/JJ/4/amod dog/NN/5/nsubj runs/VBZ/0/root "
    "in/IN/8/case the/DT/8/det park/NN/5/obl": 8,
    "A/DT/3/det black/JJ/3/amod dog/NN/0/root chasing/VBG/3/acl a/DT/7/det red/JJ/7/amod "
    "ball/NN/4/obj on/IN/9/case grass/NN/4/obl": 12,
    "The/DT/2/det dog/NN/0/root with/IN/5/case a/DT/5/det ball/NN/2/nmod": 10,
    "Dogs/NNS/0/root running/VBG/1/acl on/IN/4/case grass/NN/2/obl": 9,
    "A/DT/3/det wooden/JJ/3/amod dog/NN/0/root sleeping/VBG/3/acl": 1,
    "An/DT/3/det old/JJ/3/amod man/NN/0/root in/IN/5/case black/JJ/3/nmod sitting/VBG/3/acl "
    "on/IN/10/case a/DT/10/det wooden/JJ/10/amod bench/NN/6/obl in/IN/13/case the/DT/13/det "
    "park/NN/6/obl": 20,
    "A/DT/2/det man/NN/0/root with/IN/5/case a/DT/5/det dog/NN/2/nmod": 10,
}


def corpus():
    return parsed([text for text, copies in CORPUS.items() for _ in range(copies)])


def thing(label, probability=0.9, id=None, rivals=(), **attributes):
    found = tuple(Detection(word, word, p, p) for word, p in attributes.items())
    return Detection(id or label, label, probability, probability, None, found, tuple(rivals))


def scene_trees(captions):
    """CoNLL-U for captions of the built-in set: "A red circle to the left of a blue square."."""
    texts = []
    for first, color, shape, *between, a, other, noun in (c.rstrip(".").split() for c in captions):
        last = len(between) + 6
        tag, own, relation = ("CC", "cc", "conj") if between == ["and"] else ("IN", "case", "nmod")
        texts.append(
            f"{first}/DT/3/det {color}/JJ/3/amod {shape}/NN/0/root "
            + "".join(f"{word}/{tag}/{last}/{own} " for word in between)
            + f"{a}/DT/{last}/det {other}/JJ/{last}/amod {noun}/NN/3/{relation}"
        )
    return conllu(texts)
