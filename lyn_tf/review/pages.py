"""The web application: one page, and the JSON that its scripts ask for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from flask import Flask, abort, render_template, request
from werkzeug.wrappers import Response

from lyn_tf.collection.decisions import ON_THE_PAGE, Entry, check_label
from lyn_tf.core.errors import LynError
from lyn_tf.core.web import Access, guarded_application
from lyn_tf.evaluation.reports.pictures import thumbnail
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.state import LIKELY, Json, Review
from lyn_tf.review.tags import TagReview

SIDES = {"small": 360, "large": 1400}
MOST_CARDS = 5000


def application(
    review: Review,
    access: Access,
    *,
    title: str,
    noun: str,
    audit: Callable[[], Sequence[Finding]],
) -> Flask:
    """Builds the page.

    Args:
        review: the pictures, suggestions and answers.
        access: who may open the page.
        title: the run's name.
        noun: what the task calls a label.
        audit: lists the probable mistakes. It is called once, when the user first asks.
    """
    app = guarded_application(__name__, access)
    findings, auditing = cache(audit), threading.Lock()

    @contextmanager
    def current() -> Iterator[None]:
        with review.lock:
            review.refresh()
            yield

    def picture_of(content: str) -> int:
        with suppress(ValueError, KeyError):
            return review.places[bytes.fromhex(content)]
        abort(404, "This picture is no longer in the collection.")

    @app.get("/")
    def page() -> str:
        tagging = isinstance(review, TagReview)
        return render_template("review.html", title=title, noun=noun, tagging=tagging)

    @app.get("/summary")
    def summary() -> Json:
        with current():
            return review.summary()

    @app.post("/record")
    def record() -> Json:
        with _malformed():
            sent = request.get_json()
            key = _key(sent)
            entries, rest = ([_entry(each) for each in sent[part]] for part in ("entries", "rest"))
        with current():
            kept = review.record(key, entries, rest)
            return review.summary() | {"kept": kept}

    @app.post("/undo")
    def undo() -> Json:
        with _malformed():
            key = _key(request.get_json())
        with current():
            review.undo(key)
            return review.summary()

    @app.post("/answers")
    def answers() -> list[bool | None]:
        """What is in force for each card that the page is showing."""
        with _malformed():
            asked = [(bytes.fromhex(content), str(label)) for content, label in request.get_json()]
        with current():
            return [review.answer(content, label) for content, label in asked]

    @app.get("/picture")
    def picture() -> Json:
        given = request.args
        start = picture_of(given["content"]) if given.get("content") else None
        with current():
            step = given.get("step", 0, type=int)
            return review.step(start, step, given.get("search", ""), given.get("show", ""))

    @app.get("/neighbors")
    def neighbors() -> list[Json]:
        with current():
            return review.neighbors(picture_of(request.args["content"]), request.args.get("label"))

    @app.get("/worth-asking")
    def worth_asking() -> list[Json]:
        count, skip = _window()
        with current():
            return review.worth_asking(skip + count)[skip:]

    @app.get("/findings")
    def found() -> Json:
        with auditing:
            try:
                listed = findings()
            except LynError as error:
                return {"cards": [], "problem": str(error)}
        with current():
            return {"cards": _open_findings(review, listed)[:MOST_CARDS]}

    @app.get(f"/pictures/<any({', '.join(SIDES)}):size>/<content>")
    def pixels(size: str, content: str) -> Response:
        example = review.examples[picture_of(content)]
        data = thumbnail(example, SIDES[size], 82)
        if data is None:
            abort(404, "This picture cannot be read.")
        # The address holds the picture's hash, so what it shows never changes.
        headers = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(data, mimetype="image/webp", headers=headers)

    if isinstance(review, TagReview):

        @app.get("/by-tag")
        def by_tag() -> list[Json]:
            least = 0 if request.args.get("unlikely") else LIKELY
            with current():
                return review.by_tag(request.args["label"], *_window(), least)

        @app.post("/retrain")
        def retrain() -> Json:
            review.retrain()
            return summary()

    return app


def _open_findings(review: Review, findings: Sequence[Finding]) -> list[Json]:
    """First come the questions about one picture's label. The others are mended in the files."""
    pictures = {example.name: review.places[example.content] for example in review.examples}
    questions, remarks = [], []
    for finding in (each for each in findings if each.image in pictures):
        picture = pictures[finding.image]
        if finding.kind == "mismatch":
            questions.append(review.card(picture, finding.label, reason=finding.reason))
        else:
            title = f"{finding.kind.capitalize()}: {finding.label or finding.image}"
            remarks.append(review.card(picture, reason=finding.reason, title=title))
    return [card for card in questions if card["value"] is None] + remarks


def _window() -> tuple[int, int]:
    """How many cards are wanted, and how many before them the user has skipped."""
    count, skip = (request.args.get(name, 0, type=int) for name in ("count", "skip"))
    return min(max(count, 1), MOST_CARDS), max(skip, 0)


@contextmanager
def _malformed() -> Iterator[None]:
    try:
        yield
    except LynError as error:
        abort(400, f"{error}.")
    except (KeyError, TypeError, ValueError, AttributeError):
        abort(400, "The request is malformed. Load the page again.")


def _key(sent: Any) -> str:
    if not (sent["key"].isascii() and 0 < len(sent["key"]) <= 64):
        raise ValueError
    return sent["key"]


def _entry(sent: Any) -> Entry:
    """The picture need not be in the collection: it may have left since the page showed it."""
    kind, value, how = sent["kind"], sent["value"], sent.get("how", ON_THE_PAGE[1])
    is_known = kind in ("answer", "complete", "never", "same") and how in ON_THE_PAGE
    if not (is_known and isinstance(value, bool | None)):
        raise ValueError
    label = "" if kind == "complete" else check_label(sent["label"], "This text")
    if kind == "never":
        return Entry(kind, label=label, value=value, how=how)
    if kind == "same":
        return Entry(kind, b"", check_label(sent["image"], "This text"), label, value, how)
    if len(content := bytes.fromhex(sent["content"])) != 32:
        raise ValueError
    return Entry(kind, content, str(sent["image"]), label, value, how)
