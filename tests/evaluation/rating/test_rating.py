import http.client
import socket
import sqlite3
import threading
from contextlib import closing, suppress
from unittest import mock
from urllib.parse import urlencode, urlsplit

import pytest
from evaluation.rating.studies import Form, make_study, options, rate_all, served, two_runs
from evaluation.reports.made_runs import HOSTILE, guesses, write_hostile, write_run

from lyn_tf.app.cli import main
from lyn_tf.core.web import Access, server
from lyn_tf.evaluation.rating.pages import application
from lyn_tf.evaluation.rating.planning import disguised
from lyn_tf.evaluation.rating.study import Study


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return two_runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture
def study(tmp_path, runs):
    return make_study(tmp_path / "study.sqlite", runs, size=4)


def visitor(study):
    return application(study, Access("lyn rate")).test_client()


def test_each_rater_sees_every_caption_once_in_an_order_of_their_own(tmp_path, runs):
    study = make_study(tmp_path / "study", runs, "preference")
    first, second = (rate_all(visitor(study), study, name) for name in ("ann", "bo"))
    pages = [[(form.picture, sorted(form.captions)) for form in each] for each in (first, second)]
    assert pages[0] != pages[1] and sorted(pages[0]) == sorted(pages[1])
    assert len(first) == len(study.trials) == 24
    ours = {(trial.image, trial.caption, trial.reference) for trial in study.trials.values()}
    assert {(form.picture, *form.captions) in ours for form in first + second} == {True, False}


def test_nothing_on_a_page_tells_who_wrote_a_caption(study):
    page = visitor(study).get("/rate?rater=ann").text
    assert not any(word in page for word in ("lyn", "shuffled", "reference", "test-00"))
    assert disguised("The  dog 's ball , in Rome .") == disguised("the dog's ball, in rome")


def test_equal_captions_are_rated_once_and_seeds_take_turns(tmp_path):
    lists = [{name: [f"seed {seed}"] for name in guesses(1)} for seed in (0, 1)]
    runs = [write_run(tmp_path / f"lyn{seed}", lists[seed], seed=seed) for seed in (0, 1)]
    study = make_study(
        tmp_path / "study", [*runs, write_run(tmp_path / "m", lists[0], method="mle")]
    )
    assert [trial.caption for trial in study.authors["lyn"]] == ["seed 0", "seed 1"] * 6
    assert len({*study.authors["lyn"]} & {*study.authors["mle"]}) == 6


def test_a_caption_is_paired_with_a_reference_that_differs_from_it(tmp_path, runs):
    study = make_study(tmp_path / "study", runs, "preference", size=40)
    assert not any(trial.caption == trial.reference for trial in study.trials.values())
    assert len({(t.image, t.reference) for t in study.trials.values()}) == len(study.trials)


@pytest.mark.parametrize(
    ("protocol", "given", "stored"),
    [
        ("preference", (), {(0, "preference", 0)}),
        (
            "m1-m5",
            (1, 4, 2),
            {(0, "preference", 0), (0, "similar", 1)}
            | {
                (side, *a)
                for side in (0, 1)
                for a in [("turing", 1), ("correctness", 5), ("detail", 3)]
            },
        ),
    ],
)
def test_a_caption_that_is_the_only_reference_is_shown_once_and_ties(
    tmp_path, protocol, given, stored
):
    lists = guesses(1, length=1)
    study = make_study(tmp_path / "study", [write_run(tmp_path / "run", lists, lists)], protocol)
    form = Form(visitor(study).get("/rate?rater=ann").text)
    assert len(form.captions) == 1
    assert visitor(study).post(form.action, data=options(*given)).status_code == 303
    assert {answer[2:] for answer in study.answers()} == stored


def test_a_rater_resumes_and_can_change_an_answer(study):
    first = Form(visitor(study).get("/rate?rater=Ann").text)
    visitor(study).post(first.action, data=options(0, 1, 2, 3, 4))
    client = visitor(Study(study.path))
    assert "1 of" in client.get("/rate?rater=+ANN").text
    assert Form(client.get("/rate?rater=ann").text).action != first.action
    assert Form(client.get(first.action).text).checked == [0, 1, 2, 3, 4]
    client.post(first.action, data=options(4, 4, 4, 4, 4))
    assert [answer.value for answer in study.answers()] == [5] * 5


def test_a_bad_answer_saves_nothing(study):
    client = visitor(study)
    action = Form(client.get("/rate?rater=ann").text).action
    whole = options(0, 0, 0, 0, 0)
    for bad in (options(0, 0), whole | {"q4": 5}, whole | {"q4": -1}, whole | {"q4": "x"}):
        assert client.post(action, data=bad).status_code == 400
    assert client.post("/rate?rater=ann&page=0", data=whole).status_code == 400
    assert client.post(action, data=whole, headers={"Origin": "http://x.test"}).status_code == 403
    assert study.answers() == []


def test_only_the_studys_pictures_are_given_out(study):
    client = visitor(study)
    assert [client.get(f"/pictures/{n}").data for n in range(4)] == list(
        map(study.picture, range(4))
    )
    others = ("4", "-1", "9" * 30, study.images[0], "../study.sqlite", "%2e%2e/study.sqlite")
    for path in (*(f"/pictures/{name}" for name in others), "/static/../study.py", "/study.sqlite"):
        assert client.get(path).status_code == 404
    assert client.get("/pictures/0", headers={"Host": "x.test"}).status_code == 403


def test_captions_and_names_stay_text(tmp_path):
    study = make_study(tmp_path / "study", write_hostile(tmp_path), "preference")
    page = visitor(study).get("/rate", query_string={"rater": '"><script>x</script>'}).text
    assert any(HOSTILE in caption for caption in Form(page).captions)
    assert page.count("<script") == 2 and page.count("<img") == 1


def test_beyond_the_loopback_address_every_request_needs_the_token(study, monkeypatch, capsys):
    listener = mock.MagicMock(**{"getsockname.return_value": ("0.0.0.0", 8765)})
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: listener)
    monkeypatch.setattr(server, "create_server", created := mock.Mock())
    assert main(["rate", "--study", str(study.path), "--host", "0.0.0.0"]) == 0
    client = created.call_args.args[0].test_client()
    for path in ("/", "/pictures/0", "/rate?rater=ann", "/?token=é", "/?token="):
        assert client.get(path).status_code == 403
    assert client.get(f"/?{urlsplit(capsys.readouterr().out.strip()).query}").status_code == 302
    assert client.get("/pictures/0").status_code == 200


def test_killing_the_server_loses_no_confirmed_answer(tmp_path, runs):
    confirmed, enough = [], threading.Event()

    def answer(address, rater):
        with (
            suppress(OSError, http.client.HTTPException),
            closing(http.client.HTTPConnection(address)) as connection,
        ):
            while True:
                connection.request("GET", f"/rate?rater={rater}")
                action = Form(connection.getresponse().read().decode()).action
                kind = {"Content-Type": "application/x-www-form-urlencoded"}
                connection.request("POST", action, urlencode(options(0, 1, 2, 3, 4)), kind)
                if (response := connection.getresponse()).read() and response.status == 303:
                    confirmed.append(rater)
                if len(confirmed) >= 20:
                    enough.set()

    with served(*runs, "--study", tmp_path / "study") as (process, link):
        assert link.startswith("http://127.0.0.1:") and "token" not in link
        raters = [threading.Thread(target=answer, args=(urlsplit(link).netloc, r)) for r in "abc"]
        for rater in raters:
            rater.start()
        assert enough.wait(60)
        process.kill()
    for rater in raters:
        rater.join()
    for name in "abc":
        saved = len(Study(tmp_path / "study").answers(name))
        assert saved in (5 * confirmed.count(name), 5 * confirmed.count(name) + 5)


def test_a_file_is_never_put_to_another_use(study, runs, tmp_path, capsys):
    def refusal(path, *words):
        assert main(["rate", *map(str, words), "--study", str(path)]) == 2
        return capsys.readouterr().err.splitlines()[-1]

    assert "other captions" in refusal(study.path, runs[0])
    assert "holds a likert study" in refusal(study.path, *runs, "--protocol", "preference")
    assert "--sample 4" in refusal(study.path, *runs, "--sample", "5")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal(study.path, *runs, "--port", taken.getsockname()[1])
    assert "no such study" in refusal(tmp_path / "nothing")
    (tmp_path / "notes").write_text("someone's notes\n" * 50)
    assert "is not a study" in refusal(tmp_path / "notes", *runs)
    with closing(sqlite3.connect(study.path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "study.sqlite has format version 2" in refusal(study.path)
