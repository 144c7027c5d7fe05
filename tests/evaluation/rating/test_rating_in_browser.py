from urllib.parse import urlsplit

import pytest
from evaluation.rating.studies import served, two_runs
from evaluation.reports.browsing import WIDTHS, browser_page, fits, pictures_show, smallest_target
from evaluation.reports.made_runs import HOSTILE, write_hostile

from lyn_tf.evaluation.rating.study import Study

pytestmark = [pytest.mark.slow, pytest.mark.ci]


def press(page, *keys):
    """Presses keys, of which the last leads to another page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def start(page, link):
    page.goto(link)
    page.wait_for_selector("input:focus")
    press(page, *"ann", "Enter")


@pytest.mark.parametrize("device", WIDTHS)
@pytest.mark.parametrize(
    ("protocol", "keys"), [("likert", "12345"), ("preference", "2"), ("m1-m5", "25413122")]
)
def test_a_study_is_done_from_the_keyboard(tmp_path, device, protocol, keys):
    path = tmp_path / "study"
    words = (*two_runs(tmp_path), "--study", path, "--protocol", protocol, "--sample", 2)
    with browser_page(device) as page, served(*words) as (_, link):
        start(page, link)
        study = Study(path)
        for number in range(len(study.trials)):
            assert page.inner_text("h1") == f"Page {number + 1} of {len(study.trials)}"
            press(page, *keys, "Enter")
        assert page.inner_text("h1") == "Thank you"
        assert len(study.answers("ann")) == len(keys) * len(study.trials)

        press(page, "Backspace")
        chosen = page.locator("label:has(:checked) kbd").all_text_contents()
        assert "".join(chosen) == keys
        assert fits(page) and pictures_show(page)
        assert smallest_target(page, "input, button, a") >= 44
        page.screenshot(path=tmp_path / f"{protocol}-{device}.png")


def test_going_back_or_reloading_loses_no_answer(tmp_path):
    def chosen():
        return "".join(page.locator("label:has(:checked) kbd").all_text_contents())

    def saved():
        return sorted(answer.value for answer in Study(path).answers())

    path = tmp_path / "study"
    with browser_page() as page, served(*two_runs(tmp_path), "--study", path) as (_, link):
        start(page, link)
        press(page, *"11111", "Enter")
        press(page, *"23", "Backspace")
        assert (page.inner_text("h1")[:7], chosen()) == ("Page 1 ", "11111")
        press(page, "Enter")
        page.reload()
        assert (chosen(), page.inner_text("#saving")) == ("23", "Not saved yet")
        assert saved() == [1] * 5
        press(page, *"455", "Backspace")
        assert saved() == [1] * 5 + [2, 3, 4, 5, 5]
        press(page, "Enter")
        assert (page.inner_text("h1")[:7], chosen()) == ("Page 2 ", "23455")
        assert page.inner_text("#saving").startswith("2 of")


def test_a_digit_that_is_typed_during_a_save_is_saved_too(tmp_path):
    path, held = tmp_path / "study", []
    with browser_page() as page, served(*two_runs(tmp_path), "--study", path) as (_, link):
        start(page, link)
        page.route("**/*", lambda route: held.append(route), times=1)
        with page.expect_navigation():
            for key in (*"11111", "Enter", "ArrowUp", "4"):
                page.keyboard.press(key)
            while not held:
                page.wait_for_timeout(10)
            held[0].continue_()
        assert sorted(answer.value for answer in Study(path).answers()) == [1, 1, 1, 1, 4]


def test_a_page_is_answered_by_touch(tmp_path):
    path = tmp_path / "study"
    with browser_page("phone") as page, served(*two_runs(tmp_path), "--study", path) as (_, link):
        start(page, link)
        for option in page.get_by_label("Neutral").all():
            option.tap()
        with page.expect_navigation():
            page.tap("#next")
        assert [answer.value for answer in Study(path).answers()] == [3] * 5


def test_while_the_server_is_down_the_page_stays_and_says_so(tmp_path):
    path = tmp_path / "study"
    with browser_page("phone") as page:
        words = (*write_hostile(tmp_path), "--study", path, "--protocol", "preference")
        with served(*words) as (_, link):
            start(page, link)
            assert HOSTILE in page.inner_text("figcaption") and page.evaluate("window.hit") is None
            press(page, "1", "Enter")
        page.get_by_label("They are equal").click()
        page.tap("#next")
        page.wait_for_selector("text=The server does not answer")
        assert page.inner_text("h1") == "Page 2 of 6"
        with served("--study", path, "--port", urlsplit(link).port):
            press(page, "Enter")
            assert page.inner_text("#saving") == "2 of 6 saved"
    assert sorted(abs(answer.value) for answer in Study(path).answers()) == [0, 1]
