import re

import pytest
from flask import Response, render_template_string

from lyn_tf.core.errors import LynError
from lyn_tf.core.web import Access, guarded_application


def visitor(**access):
    app = guarded_application(__name__, Access("lyn notes", **access))
    page = '{% extends "base.html" %}{% block body %}A page{% endblock %}'
    app.add_url_rule("/", "show", lambda: render_template_string(page), methods=["GET", "POST"])
    app.add_url_rule("/kept", "kept", lambda: Response(headers={"Cache-Control": "max-age=9"}))

    @app.get("/broken")
    def broken():
        raise LynError("/private/notes: the disk is full")

    return app.test_client()


def test_a_page_gets_every_file_that_the_base_template_names():
    client = visitor()
    links = re.findall(r'(?:href|src)="(.+?)"', client.get("/").text)
    assert len(links) == 3
    for link in links:
        with client.get(link) as response:
            assert response.status_code == 200


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://x.test"}, {"Origin": "null"}, {"Host": "x.test"}]
)
def test_other_sites_are_refused(headers):
    assert visitor().post("/", headers={"Origin": "http://localhost"}).status_code == 200
    assert visitor().post("/", headers=headers).status_code == 403


def test_a_token_is_needed_once_and_guards_the_shared_files_too():
    client = visitor(token="word")
    for path in ("/", "/?token=", "/?token=é", "/web/static/base.css"):
        assert "lyn notes" in client.get(path).text and client.get(path).status_code == 403
    assert "A page" in client.get("/?token=word", follow_redirects=True).text
    assert client.get("/").status_code == 200


def test_nothing_is_cached_unless_it_asks_to_be():
    assert visitor().get("/").headers["Cache-Control"] == "no-store"
    assert visitor().get("/kept").headers["Cache-Control"] == "max-age=9"
    assert "default-src 'self'" in visitor().get("/kept").headers["Content-Security-Policy"]


def test_a_failure_is_told_in_the_terminal_and_not_to_the_visitor(capsys):
    response = visitor().get("/broken")
    assert response.status_code == 503 and "private" not in response.text
    assert "the disk is full" in capsys.readouterr().err
