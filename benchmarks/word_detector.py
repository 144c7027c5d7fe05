"""A melm run's word detectors against whole-image classification, by part of speech.

    python -m benchmarks.word_detector RUN

It trains the classifier inside RUN, with the detectors' settings, and scores both on the test
split. A word's part of speech is that of TextBlob's English lexicon: `pip install ".[bench]"`.
"""

import sys

import numpy as np
from textblob.en import tag

from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import read_data

PARTS = {"Nouns": "NN", "Verbs": "VB", "Adjectives": "JJ", "All": ""}


def main(path: str) -> None:
    import_tensorflow()
    from lyn_tf.app.preparing import prepare
    from lyn_tf.baselines.melm import stages
    from lyn_tf.baselines.melm.detector import average_precisions, said_words
    from lyn_tf.baselines.melm.tagging import word_scores
    from lyn_tf.captions.decoding.rules import FIRST_WORD
    from lyn_tf.core.cluster import Cluster
    from lyn_tf.pretrained.encoding import encode, source_of
    from lyn_tf.runs.material import Material
    from lyn_tf.runs.weights import assign, by_path

    run = Run(path)
    source, config = source_of(run), run.config
    dataset = read_data(config)
    detector = stages.load_exported(run).model
    classifier = stages.new_detector(run, 0, whole_only=True)
    job, _ = prepare(run, source, Material(run, dataset), Cluster())
    assign(by_path(classifier), stages.train_detector(job, 0, whole_only=True))

    test = encode(run, source, dataset.split("test"))
    captions = [list(map(run.vocabulary.encode, example.annotations)) for example in test.examples]
    said = said_words(captions, detector.words)
    # Each caption in turn plays the human detector, and the image's other captions the truth.
    turns = [(image, at) for image, own in enumerate(captions) for at in range(len(own))]
    human = said_words([[captions[image][at]] for image, at in turns], detector.words)
    truth = said_words(
        [captions[i][:at] + captions[i][at + 1 :] for i, at in turns], detector.words
    )
    agreed = (human & truth).sum(0)

    def at_human_recall(scores: np.ndarray) -> np.ndarray:
        order = np.argsort(-scores[[image for image, _ in turns]], 0, kind="stable")
        right = np.take_along_axis(truth, order, 0).cumsum(0)
        return agreed / ((right >= agreed).argmax(0) + 1)

    models = {"Classification": classifier, "Noisy-OR": detector}
    scores = {name: word_scores(model, test.features) for name, model in models.items()}
    tables = {
        "Average precision": (
            said.any(0),
            {"Chance": said.mean(0)} | {n: average_precisions(s, said) for n, s in scores.items()},
        ),
        "Precision at human recall": (  # where people never agree, there is no recall to match
            agreed > 0,
            {"Human": agreed / np.maximum(human.sum(0), 1)}
            | {name: at_human_recall(each) for name, each in scores.items()},
        ),
    }
    forms = run.vocabulary.forms[FIRST_WORD:][: detector.words]
    tags = [tag(form, tokenize=False)[0][1] for form in forms]
    print(f"| | | {' | '.join(PARTS)} |\n|---|---|{'--:|' * len(PARTS)}")
    for title, (scored, rows) in tables.items():
        parts = [scored & np.char.startswith(tags, prefix) for prefix in PARTS.values()]
        print(f"| {title} | Words | {' | '.join(str(part.sum()) for part in parts)} |")
        for name, values in rows.items():
            print(f"| | {name} | {' | '.join(f'{100 * values[p].mean():.1f}' for p in parts)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
