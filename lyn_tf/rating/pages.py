"""The web application in which people rate."""

import hmac
import unicodedata
from urllib.parse import urlsplit

from flask import Flask, abort, redirect, render_template, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response

from lyn_tf.console import say
from lyn_tf.errors import LynError
from lyn_tf.rating.sheets import in_order, sheet
from lyn_tf.rating.study import Answer, Study

LONGEST_NAME = 60

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def application(study: Study, loopback: str | None) -> Flask:
    """`loopback` is the address listened on. Where it is None, every request needs the token."""
    app = Flask(__name__)
    cookie = f"lyn-{study.secret[:6]}"  # studies on one host share their cookies

    @app.before_request
    def admit() -> Response | None:
        if request.headers.get("Origin", f"//{request.host}").partition("//")[2] != request.host:
            abort(403, "Answers are taken only from this page.")
        if loopback is not None:
            # Or another site could reach the study, by pointing a name of its own at this machine.
            if urlsplit(f"//{request.host}").hostname not in (loopback, "localhost"):
                abort(403, "Open the address that lyn rate printed.")
            return None
        token = request.args.get("token", request.cookies.get(cookie, ""))
        if not hmac.compare_digest(token.encode(), study.token.encode()):
            abort(403, "Open the whole address that lyn rate printed, with its token.")
        if "token" not in request.args:
            return None
        response = redirect(url_for("welcome"))
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(LynError)
    def fail(error: LynError) -> Response:
        say(f"error: {error}")
        return Response("The study's file failed. See the terminal.", 503, mimetype="text/plain")

    @app.get("/")
    def welcome() -> str:
        return render_template("welcome.html", total=len(study.trials), longest=LONGEST_NAME)

    @app.get("/rate")
    def show() -> str:
        """The page asked for, or else the first that this rater has not answered."""
        rater = _rater()
        trials = in_order(study, rater)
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
            total=len(keys),
            previous=keys[place - 1] if place else None,
        )

    @app.post("/rate")
    def save() -> Response:
        rater, key = _rater(), request.args.get("page", "")
        if (trial := in_order(study, rater).get(key)) is None:
            abort(400, "This page is of another study. Load it again.")
        answers = []
        for number, field in enumerate(sheet(study, rater, key, trial).fields):
            option = request.form.get(f"q{number}", -1, type=int)
            if option not in range(len(field.values)):
                abort(400, "Answer every question.")
            value = field.values[option]
            answers.append(Answer(rater, trial.id, field.of_reference, field.question.key, value))
        study.record(answers)
        return redirect(url_for("show", rater=rater), 303)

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
