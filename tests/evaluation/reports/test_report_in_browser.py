import pytest
from evaluation.reports.browsing import WIDTHS, browser_page, fits, pictures_show
from evaluation.reports.made_runs import HOSTILE, guesses, write_hostile, write_human, write_run

from lyn_tf.evaluation.reports.writing import compare_runs

pytestmark = [pytest.mark.slow, pytest.mark.ci]


@pytest.mark.parametrize("device", WIDTHS)
def test_the_gallery_is_searched_and_sorted(tmp_path, device):
    skills = {"lyn": 0.8, "mle": 0.7, "nearest": 0.4, "shuffled": 0}
    runs = [write_run(tmp_path / m, guesses(skill), method=m) for m, skill in skills.items()]
    compare_runs([*runs, write_human(tmp_path / "human")], "test", tmp_path)
    with browser_page(device) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "comparison.html").as_uri())
        assert fits(page) and pictures_show(page) and len(requests) == 1
        page.screenshot(path=tmp_path / f"report-{device}.png")

        for table in ("scores", "differences"):
            heading = page.locator(f"#{table} th.deciding").first
            box = heading.bounding_box()
            assert heading.inner_text().startswith("cider")
            assert box["x"] + box["width"] <= WIDTHS[device][0]

        page.select_option("[name=order]", "ahead")
        page.select_option("[name=first]", "lyn")
        page.select_option("[name=second]", "nearest")
        scores = page.eval_on_selector_all(".chosen", "all => all.map(e => +e.dataset.score)")
        gaps = [one - other for one, other in zip(scores[::2], scores[1::2], strict=True)]
        assert len(gaps) == 40 and gaps == sorted(gaps, reverse=True)
        page.evaluate("document.getElementById('gallery').scrollIntoView()")
        assert fits(page)
        page.screenshot(path=tmp_path / f"gallery-{device}.png")

        page.fill("[name=search]", "TEST-0007")
        assert page.locator("article:visible figcaption").all_inner_texts() == ["test-0007.png"]
        assert page.locator("article:visible mark").first.is_visible()


def test_a_phrase_is_found_only_where_its_words_stand_together(tmp_path):
    texts = {
        "a.png": ["A red  square (big).", "two shapes"],
        "b.png": ["A red circle and a blue square.", "two shapes"],
        "c.png": ["It is red", "square and small"],
    }
    compare_runs([write_run(tmp_path / "run", texts, texts)], "test", tmp_path)
    with browser_page() as page:
        page.goto((tmp_path / "comparison.html").as_uri())
        for typed, expected in {
            "red square": "a",
            ' "RED   Square" ': "a",
            "square (big": "a",
            "red; square": "abc",
            "two shapes; blue": "b",
            "r.d": "",
            "": "abc",
        }.items():
            page.fill("[name=search]", typed)
            names = page.locator("article:visible figcaption").all_inner_texts()
            assert "".join(sorted(name[0] for name in names)) == expected


def test_a_folded_caption_is_found_and_unfolded(tmp_path):
    lists = {name: ["A shape.", f"The {name[0] * 3} one."] for name in ("a.png", "b.png", "c.png")}
    references = {name: ["A form.", "Some form."] for name in lists}
    compare_runs([write_run(tmp_path / "run", lists, references)], "test", tmp_path)
    with browser_page() as page:
        page.goto((tmp_path / "comparison.html").as_uri())
        page.fill("[name=search]", "bbb")
        assert page.locator("article details p:visible").all_inner_texts() == ["The bbb one."]
        page.fill("[name=search]", "")
        assert not page.locator("article details p:visible").count()


def test_names_and_captions_stay_text(tmp_path):
    compare_runs(write_hostile(tmp_path), "test", tmp_path)
    with browser_page("phone") as page:
        page.goto((tmp_path / "comparison.html").as_uri())
        page.fill("[name=search]", "<script>")
        assert page.locator("article:visible mark").all_inner_texts() == [HOSTILE] * 3
        assert page.evaluate("window.hit") is None
        assert fits(page) and pictures_show(page)
