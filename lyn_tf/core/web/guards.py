"""A Flask application that answers only those who were given its address."""

import hashlib
import hmac
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import Blueprint, Flask, abort, redirect, request
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.wrappers import Response

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class NoToken(Forbidden):
    """A request lacks the token."""


@dataclass(frozen=True)
class Access:
    """Who may open a page. `serve` makes one from the address that it listens on.

    Args:
        command: the command that printed the address, which refusals name.
        address: the loopback address that requests must be sent to, unless there is a token.
        token: what every request must carry, on an address that other machines can reach.
    """

    command: str
    address: str = "127.0.0.1"
    token: str | None = None


def guarded_application(import_name: str, access: Access) -> Flask:
    """Gives an application without routes, with the guards, the base template and the style sheet.

    A request from another site's page gets 403. `abort(status, "A sentence.")` answers in plain
    text. A `LynError` goes to the terminal, and the page gets 503. No response is cached unless
    it sets a `Cache-Control` of its own.

    Args:
        import_name: `__name__` of a module that lies beside the page's `templates/` and `static/`.
        access: who may open the page.
    """
    app = Flask(import_name)
    shared = Blueprint("web", __name__, static_folder="static", template_folder="templates")
    app.register_blueprint(shared, url_prefix="/web")

    @app.before_request
    def admit() -> Response | None:
        if request.headers.get("Origin", f"//{request.host}").partition("//")[2] != request.host:
            abort(403, "Answers are taken only from this page.")
        if access.token is not None:
            return _admit_by_token(access.token, access.command)
        # Or another site could reach the page, by pointing a name of its own at this machine.
        if urlsplit(f"//{request.host}").hostname not in (access.address, "localhost"):
            abort(403, f"Open the address that {access.command} printed.")
        return None

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(LynError)
    def fail(error: LynError) -> Response:
        say(f"error: {error}")
        return Response(f"See the terminal of {access.command}.", 503, mimetype="text/plain")

    return app


def is_bearer_of(token: str, authorization: str) -> bool:
    """Whether a request's `Authorization` header holds the token."""
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode())


def _admit_by_token(token: str, command: str) -> Response | None:
    """A program sends it in a header. A browser's is moved from the address into a cookie."""
    if is_bearer_of(token, request.headers.get("Authorization", "")):
        return None
    # Pages on one host share their cookies, whatever their ports.
    cookie = f"lyn-{hashlib.sha256(token.encode()).hexdigest()[:6]}"
    given = request.args.get("token", request.cookies.get(cookie, ""))
    if not hmac.compare_digest(given.encode(), token.encode()):
        raise NoToken(f"Open the whole address that {command} printed, with its token.")
    if "token" not in request.args or request.method == "POST":
        return None
    response = redirect("/")
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response
