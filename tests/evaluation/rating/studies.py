"""Studies of hand-made runs, and raters that are simulated."""

import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser

from evaluation.reports.made_runs import guesses, write_run

from lyn_tf.data.scenes import scene
from lyn_tf.evaluation.rating.planning import disguised, plan
from lyn_tf.evaluation.rating.protocols import PROTOCOLS
from lyn_tf.evaluation.rating.study import Study, create_study
from lyn_tf.evaluation.reports.lineup import read_lineup
from lyn_tf.evaluation.reports.pictures import find_pictures


def two_runs(folder):
    skills = {"lyn": 1, "shuffled": 0}
    return [write_run(folder / m, guesses(skill), method=m) for m, skill in skills.items()]


def make_study(path, runs, protocol="likert", size=12):
    lineup = read_lineup(runs)
    drawn = plan(lineup, find_pictures(lineup, {}), PROTOCOLS[protocol], size)
    create_study(path, protocol, size, drawn)
    return Study(path)


class Form(HTMLParser):
    """What a rater is shown."""

    def __init__(self, html):
        super().__init__()
        self.action, self.picture, self.captions, self.checked = None, None, [], []
        self._in_caption = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.action = attributes.get("action", self.action)
        self._in_caption = attributes.get("class") == "caption"
        if tag == "img":
            self.picture = int(attributes["src"].rpartition("/")[2])
        if "checked" in attributes:
            self.checked.append(int(attributes["value"]))

    def handle_data(self, text):
        if self._in_caption:
            self.captions.append(text)
        self._in_caption = False


def options(*places):
    return {f"q{number}": place for number, place in enumerate(places)}


def judge(study, form):
    """The answers of someone who knows the scenes' true captions."""
    true = set(map(disguised, scene(study.images[form.picture]).captions()))
    right = [int(caption in true) for caption in form.captions]
    if study.protocol_name == "likert":
        return options(4, 4 * right[0], 4 * right[0], 2, 3)
    better = 1 + right[1] - right[0]
    if study.protocol_name == "preference":
        return options(better)
    each = [place for good in right for place in (good, 4 * good, 2)]
    return options(*each, better, int(better == 1))


def rate_all(client, study, rater):
    seen = []
    while (form := Form(client.get("/rate", query_string={"rater": rater}).text)).action:
        assert client.post(form.action, data=judge(study, form)).status_code == 303
        seen.append(form)
    return seen


@contextmanager
def served(*words):
    """Gives the process of `lyn rate` and its address, and kills it afterwards."""
    command = [sys.executable, "-m", "lyn_tf", "rate", "--port", "0", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
