"""The web application: one page for each task, and the JSON that its scripts ask for.

The first task's page is at `/`, and another's at `/KIND/`, with the same routes below each.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from flask import Blueprint, Flask, abort, render_template, request
from werkzeug.wrappers import Response

from lyn_tf.collection.decisions import ON_THE_PAGE, Entry, check_label
from lyn_tf.core.errors import LynError
from lyn_tf.core.web import Access, guarded_application
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded
from lyn_tf.data.tasks import Task
from lyn_tf.evaluation.reports.pictures import thumbnail
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.desk import Desk, sentence
from lyn_tf.review.queries import check_query
from lyn_tf.review.state import Json, Review
from lyn_tf.review.tags import BEST, GRIDS, TagReview
from lyn_tf.review.writing_page import writing_routes

SIDES = {"small": 360, "large": 1400}
MOST_CARDS = 5000


def application(desk: Desk, access: Access) -> Flask:
    app = guarded_application(__name__, access)
    links = {task.kind: f"/{task.kind}/" if n else "/" for n, task in enumerate(desk.tasks)}
    for task in desk.tasks:
        routes = _routes(desk, task, links)
        routes.register_blueprint(writing_routes(desk))
        app.register_blueprint(routes, url_prefix=links[task.kind])
    return app


def _routes(desk: Desk, task: Task, links: dict[str, str]) -> Blueprint:
    routes = Blueprint(task.name, __name__)

    def ready() -> Review:
        if not (review := desk.reviews.get(task.name)):
            abort(503, "The pictures are still being read.")
        return review

    @contextmanager
    def current() -> Iterator[Review]:
        with desk.lock:
            (review := ready()).refresh()
            yield review

    @routes.get("/")
    def page() -> str:
        shown = {"title": desk.title, "links": links, "writes": bool(desk.runs)}
        return render_template("review.html", **shown, task=task, noun=task.label)

    @routes.get("/status")
    def status() -> Json:
        return desk.status_of(task)

    @routes.get("/summary")
    def summary() -> Json:
        with current() as review:
            return review.summary()

    @routes.post("/record")
    def record() -> Json:
        with _malformed():
            sent = request.get_json()
            key = _key(sent)
            entries, rest = ([_entry(each) for each in sent[part]] for part in ("entries", "rest"))
        with current() as review:
            kept = review.record(key, entries, rest)
            return review.summary() | {"kept": kept}

    @routes.post("/undo")
    def undo() -> Json:
        with _malformed():
            key = _key(request.get_json())
        with current() as review:
            review.undo(key)
            return review.summary()

    @routes.post("/answers")
    def answers() -> list[bool | None]:
        """What is in force for each card that the page is showing."""
        with _malformed():
            asked = [(bytes.fromhex(content), str(label)) for content, label in request.get_json()]
        with current() as review:
            return [review.answer(content, label) for content, label in asked]

    @routes.get("/picture")
    def picture() -> Json:
        given = request.args
        step, to_open = given.get("step", 0, type=int), bool(given.get("open"))
        search, show, label = (given.get(name, "") for name in ("search", "show", "label"))
        with current() as review:
            start = _picture_of(review, given["content"]) if given.get("content") else None
            return review.step(start, step, search, show, label, to_open=to_open)

    @routes.get("/neighbors")
    def neighbors() -> list[Json]:
        with current() as review:
            picture = _picture_of(review, request.args["content"])
            return review.neighbors(picture, request.args.get("label"))

    @routes.get("/worth-asking")
    def worth_asking() -> list[Json]:
        count, skip = _window()
        with current() as review:
            return review.worth_asking(skip + count)[skip:]

    @routes.get("/findings")
    def findings() -> Json:
        try:
            listed = desk.findings(task)
        except LynError as error:
            return {"cards": [], "problem": sentence(error)}
        with current() as review:
            return {"cards": _open_findings(review, listed)[:MOST_CARDS]}

    @routes.get("/search")
    def search() -> Json:
        (count, skip), text, review = _window(), request.args.get("text", ""), ready()
        like = _example_of(review, request.args["like"]) if request.args.get("like") else None
        try:
            check_query(text, bool(like))
            found = desk.find(text, like, skip + count)[skip:]
        except LynError as error:
            return {"cards": [], "problem": sentence(error)}
        with current() as review:
            places = (review.places.get(example.content) for example, _ in found)
            return {"cards": [review.card(place) for place in places if place is not None]}

    @routes.get(f"/pictures/<any({', '.join(SIDES)}):size>/<content>")
    def pixels(size: str, content: str) -> Response:
        review = ready()
        made = (thumbnail(e, SIDES[size], 82) for e in review.files(_picture_of(review, content)))
        if not (data := next(filter(None, made), None)):
            abort(404, "This picture cannot be read.")
        # The address holds the picture's hash, so what it shows never changes.
        headers = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(data, mimetype="image/webp", headers=headers)

    if task.is_tagging:

        @routes.get("/by-tag")
        def by_tag() -> Json:
            if (which := request.args.get("which", BEST)) not in GRIDS:
                abort(400, "There is no such grid. Load the page again.")
            with current() as review:
                assert isinstance(review, TagReview)
                grid = review.by_tag(request.args["label"], which, *_window())
            is_early = bool(desk.work.get("total"))  # The pictures to come may be quite different.
            return grid | {"settled": grid["settled"] and not is_early, "early": is_early}

        @routes.get("/proposals")
        def proposals() -> list[Json]:
            found = desk.proposals()
            with current() as review:
                assert isinstance(review, TagReview)
                known = set(map(folded, [*review.tags, *review.never]))
                return [
                    review.card(review.places[example.content], label)
                    for label, example in found
                    if folded(label) not in known and example.content in review.places
                ]

    return routes


def _picture_of(review: Review, content: str) -> int:
    with suppress(ValueError, KeyError):
        return review.places[bytes.fromhex(content)]
    abort(404, "This picture is no longer in the collection.")


def _example_of(review: Review, content: str) -> Example:
    return review.examples[_picture_of(review, content)]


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
    is_known = kind in ("answer", "complete", "never", "same", "rest") and how in ON_THE_PAGE
    if not (is_known and isinstance(value, bool | None)):
        raise ValueError
    label = "" if kind == "complete" else check_label(sent["label"], "This text")
    if kind in ("never", "rest"):
        return Entry(kind, label=label, value=value, how=how)
    if kind == "same":
        return Entry(kind, b"", check_label(sent["image"], "This text"), label, value, how)
    if len(content := bytes.fromhex(sent["content"])) != 32:
        raise ValueError
    return Entry(kind, content, str(sent["image"]), label, value, how)
