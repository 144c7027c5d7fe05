"""The web application in which people rate."""

import itertools
import unicodedata

from flask import Flask, abort, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from lyn_tf.core.web import Access, guarded_application
from lyn_tf.evaluation.rating.sheets import implied_answers, sheet, trials_in_order
from lyn_tf.evaluation.rating.study import Answer, Study

LONGEST_NAME = 60


def application(study: Study, access: Access) -> Flask:
    app = guarded_application(__name__, access)

    @app.get("/")
    def welcome() -> str:
        return render_template("welcome.html", total=len(study.trials), longest=LONGEST_NAME)

    @app.get("/rate")
    def show() -> str:
        """The page asked for, or else the first that this rater has not answered."""
        rater = _rater()
        trials = trials_in_order(study, rater)
        given = {answer[1:4]: answer.value for answer in study.answers(rater)}
        done = {trial for trial, _, _ in given}
        key = request.args.get("page", "")
        if key not in trials:
            key = next((key for key, trial in trials.items() if trial.id not in done), "")
        keys = list(trials)
        place = keys.index(key) if key else len(keys)
        return render_template(
            "sheet.html",
            rater=rater,
            sheet=sheet(study, rater, key, trials[key]) if key else None,
            given=given,
            done=len(done),
            number=place + 1,
            total=len(keys),
            previous=keys[place - 1] if place else None,
        )

    @app.post("/rate")
    def save() -> Response:
        """Leads on to the next page in order, and from the last to any that is unanswered."""
        rater, key = _rater(), request.args.get("page", "")
        trials = trials_in_order(study, rater)
        if (trial := trials.get(key)) is None:
            abort(400, "This page is of another study. Load it again.")
        answers = []
        for number, field in enumerate(sheet(study, rater, key, trial).fields):
            option = request.form.get(f"q{number}", -1, type=int)
            if option not in range(len(field.values)):
                abort(400, "Answer every question.")
            value = field.values[option]
            answers.append(Answer(rater, trial.id, field.of_reference, field.question.key, value))
        study.record(answers + implied_answers(study, rater, trial, answers))
        following = dict(itertools.pairwise(trials)).get(key)
        return redirect(url_for("show", rater=rater, page=following), 303)

    @app.get("/pictures/<int:image>")
    def picture(image: int) -> Response:
        if image not in study.images:
            abort(404)
        return Response(study.picture(image), mimetype="image/webp")

    return app


def _rater() -> str:
    """Case and spacing make no other rater."""
    name = unicodedata.normalize("NFC", " ".join(request.args.get("rater", "").lower().split()))
    if not 0 < len(name) <= LONGEST_NAME:
        abort(redirect(url_for("welcome")) if request.method == "GET" else 400)
    return name
