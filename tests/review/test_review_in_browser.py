"""The whole job in Chromium, by keyboard and by touch. What is stored is read from the file."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from evaluation.reports.browsing import WIDTHS, browser_page, fits
from review.reviews import (
    HOSTILE,
    NAMES,
    complete_pictures,
    content,
    in_force,
    never_suggested,
    said,
    served,
    truth,
)

from lyn_tf.data.scenes import scene

pytestmark = [pytest.mark.slow, pytest.mark.ci]
SMALLEST_TARGET = 44  # pixels


class Tab:
    """Each step waits until the page has done all that it was told."""

    def __init__(self, browser, device):
        width, height = WIDTHS[device]
        touch = dict.fromkeys(["has_touch", "is_mobile"], device == "phone")
        self.page = browser.new_page(viewport={"width": width, "height": height}, **touch)
        self.errors = []
        self.page.on("pageerror", self.errors.append)

    def open(self, link):
        self.page.goto(link)
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]")
        return self

    def wait_for(self, sign):
        self.page.wait_for_selector(f"#saving:text-is('{sign}')")
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def tap(self, selector):
        self.page.locator(selector).locator("visible=true").first.tap()
        self.settle()

    def tiles(self):
        script = "tiles => tiles.map(tile => [tile.dataset.image, tile.dataset.label])"
        return [tuple(tile) for tile in self.page.locator(".tile").evaluate_all(script)]

    def rows(self):
        self.page.wait_for_selector(".label")
        return self.page.locator(".label .text").all_text_contents()

    def text(self, selector):
        return self.page.text_content(selector).strip()

    def check_layout(self):
        """Nothing sticks out, every picture shows, and a finger can hit every control."""
        broken = """images => Promise.all(images.map(i => i.decode().then(() => 0, () => 1)))"""
        assert fits(self.page) and not any(self.page.locator("img").evaluate_all(broken))
        sides = "all => all.map(e => [Math.min(e.offsetWidth, e.offsetHeight), e.outerHTML])"
        controls = self.page.locator(":is(button, input, select):visible").evaluate_all(sides)
        assert [html for side, html in controls if side < SMALLEST_TARGET] == []


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def tab(browser):
    """Opens tabs. None may fail, or run a label as markup."""
    tabs = []

    def opened(link, device="desktop"):
        tabs.append(Tab(browser, device))
        return tabs[-1].open(link)

    yield opened
    for each in tabs:
        assert not each.errors and each.page.evaluate("window.hit") is None
        each.page.close()


@contextmanager
def serving(kind, folder, link="//:0"):
    with served("review.reviews", kind, folder, urlsplit(link).port) as started:
        yield started


def is_true(tile):
    return tile[1] in truth(tile[0])


def test_tags_are_reviewed_from_the_keyboard(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, expected = tab(link), {}
        user.press("/", *"RE", "Enter")
        assert user.text("#grid-title") == "red"
        while tiles := user.tiles():
            user.press(*("ArrowRight" if is_true(tile) else "n" for tile in tiles), "Enter")
            expected |= {tile: is_true(tile) for tile in tiles}
        assert said(tmp_path) == expected and len(set(expected.values())) == 2
        assert user.text("#saving") == "Saved"

        user.press("Enter")
        tiles = user.tiles()
        user.press("Shift+Enter")
        assert said(tmp_path) == expected | dict.fromkeys(tiles, False)
        user.page.reload()
        user.settle().press("z")
        assert (said(tmp_path), user.tiles()) == (expected, tiles)
        user.press("x")
        assert never_suggested(tmp_path) == {tiles[0][1]} != {user.text("#grid-title")}

        user.press("2", "/", *"07.p", "Enter")
        assert user.text("#photo") == "07.png"
        rows = user.rows()
        assert tiles[0][1] not in rows
        user.press("y", "n", "a", *"<IM", "Tab", "Enter", *"Sky, sea", "Enter", "Escape")
        expected |= {("07.png", rows[0]): True, ("07.png", rows[1]): False}
        expected |= {("07.png", label): True for label in (HOSTILE, "Sky", "sea")}
        assert user.page.locator("#neighbors img").count() == 4
        user.press("c")
        assert (said(tmp_path), complete_pictures(tmp_path)) == (expected, {content("07.png")})

        user.press("3")
        asked = user.tiles()
        user.press(*("y" if is_true(tile) else "n" for tile in asked))
        expected |= {tile: is_true(tile) for tile in asked}
        before = user.tiles()
        user.press("r")
        user.wait_for("Retrained")
        assert before != user.tiles() and not set(before + user.tiles()) & expected.keys()

        user.press("4")
        user.page.wait_for_selector(".tile")
        user.press("n")
        assert said(tmp_path) == expected | {user.tiles()[0]: False}
        assert user.text("#progress").startswith(f"{len(expected) + 1} answers")
        user.press("l", "Shift+Tab", "Enter", "Escape")
        assert never_suggested(tmp_path) == set()


def test_tags_are_reviewed_by_touch(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, expected = tab(link, "phone"), {}
        user.tap("#tag-list [title=red]")
        user.check_layout()
        while tiles := user.tiles():
            for name, _ in (tile for tile in tiles if not is_true(tile)):
                user.tap(f".tile[data-image='{name}'] .photo")
            user.tap("#proceed")
            expected |= {tile: is_true(tile) for tile in tiles}
        assert said(tmp_path) == expected and len(set(expected.values())) == 2

        user.tap("#proceed")
        tiles = user.tiles()
        user.tap("#reject-rest")
        assert said(tmp_path) == expected | dict.fromkeys(tiles, False)
        user.tap("[data-command=undo]")
        user.tap(".tile .open")
        user.check_layout()
        user.tap(".label[aria-current] .accept")
        user.tap("#new-label")
        user.page.keyboard.insert_text("onerr")
        user.tap("#completions button")
        user.tap("#back")
        expected |= {tiles[0]: True, (tiles[0][0], HOSTILE): True}
        assert (said(tmp_path), user.tiles()) == (expected, tiles)
        user.tap("#block")
        assert never_suggested(tmp_path) == {tiles[0][1]}

        user.tap("[data-view=picture]")
        name = user.text("#photo")
        user.tap("#new-label")
        user.page.keyboard.insert_text("sky")
        user.tap("#complete")
        expected[name, "sky"] = True
        assert complete_pictures(tmp_path) == {content(name)} and user.text("#photo") != name

        user.tap("[data-view=asking]")
        user.check_layout()
        expected[user.tiles()[0]] = False
        user.tap(".tile .reject")
        user.tap("#retrain")
        user.wait_for("Retrained")
        user.tap("[data-view=findings]")
        user.tap(".tile .accept")
        user.check_layout()
        assert said(tmp_path) == expected | {user.tiles()[0]: True}

        user.tap("[data-command=help]")
        user.tap("#help [data-command=never]")
        user.check_layout()
        user.tap("#never-list button")
        assert never_suggested(tmp_path) == set()


@pytest.mark.parametrize("device", WIDTHS)
def test_a_tag_is_brought_back_and_two_are_merged(tmp_path, tab, device):
    (tmp_path / "with offers").touch()
    with serving("tags", tmp_path) as (_, link):
        user = tab(link, device)

        def click(*selectors):
            for selector in selectors:
                user.page.locator(selector).locator("visible=true").first.click()
                user.settle()

        assert "red" not in user.text("#tag-list")
        click("[data-command=help]", "#help [data-command=never]")
        assert "red is set aside, as a person's name" in user.text("#never-list")
        click("#never-list button", "#never form button")
        assert "red" in user.text("#tag-list")
        click("[data-command=help]", "#help [data-command=same]", "#same-list button")
        assert fits(user.page) and "Merged" in user.text("#same-list")
        assert [(e.label, e.image, e.value) for e in in_force(tmp_path, "same")] == [
            (HOSTILE, "blue", True)
        ]
        click("#same-list button:text-is('Other way')")
        assert [(e.label, e.image) for e in in_force(tmp_path, "same")] == [("blue", HOSTILE)]
        assert user.page.locator("#same-list li").count() == 1


@pytest.mark.parametrize("device", WIDTHS)
def test_captions_are_picked_edited_and_written(tmp_path, tab, device):
    with serving("captions", tmp_path) as (_, link):
        user = tab(link, device)

        def do(keys, *taps):
            user.press(*keys) if device == "desktop" else [user.tap(each) for each in taps]

        first = user.rows()
        assert first == [*scene(NAMES[0]).captions()[1:4], HOSTILE]
        do(["n", "Enter"], ".label .reject", "#pick")
        second = user.rows()
        do("e", ".label .quiet")
        user.page.keyboard.insert_text(" It is <b>small</b>.")
        do(["Enter"], "#next", "#previous", "#pick")
        do("3", "[data-view=asking]")
        do(["Enter"], "#proceed")
        do("a", "#new-label")
        user.page.keyboard.insert_text("Two shapes, both flat.")
        do(["Enter"], "#add button")
        assert said(tmp_path) == {
            (NAMES[0], first[0]): False,
            (NAMES[0], first[1]): True,
            (NAMES[1], f"{second[0]} It is <b>small</b>."): True,
            (NAMES[49], "Two shapes, both flat."): True,
        }
        assert user.text("#progress") == "13 of 60 have a caption"
        if device == "phone":
            user.check_layout()


def test_kill_9_loses_no_answer_and_the_page_goes_on(tmp_path, tab):
    with serving("tags", tmp_path) as (process, link):
        user = tab(link)
        tiles = user.tiles()
        user.press("n", "y")
        process.kill()
        process.wait()
        expected = {tiles[0]: False, tiles[1]: True}
        assert said(tmp_path) == expected
        user.press("n", "Enter")
        assert user.text("#saving").startswith("Not saved")
        assert user.tiles() == tiles and user.page.locator(".tile.reject").count() == 1

    with serving("tags", tmp_path, link) as (process, _):
        user.press("n", "Enter")
        expected = dict.fromkeys(tiles, True) | expected | {tiles[2]: False}
        assert said(tmp_path) == expected and user.text("#saving") == "Saved"
        user.press("2")
        process.kill()
        process.wait()
        user.press("a", *"sky", "Enter")
        assert user.page.input_value("#new-label") == "sky"

    with serving("tags", tmp_path, link):
        user.press("Enter")
        assert said(tmp_path) == expected | {(user.text("#photo"), "sky"): True}


def test_kill_9_amid_fast_keys_keeps_all_that_the_page_showed(tmp_path, tab):
    with serving("tags", tmp_path) as (process, link):
        user = tab(link)
        tiles = user.tiles()
        for _ in tiles[1:]:
            user.page.keyboard.press("n")
        user.page.wait_for_selector(".tile.reject")
        process.kill()
        process.wait()
        shown = user.settle().page.locator(".tile.reject").count()
        # One answer more is on disk if the server died between storing it and saying so.
        assert list(said(tmp_path)) in (tiles[:shown], tiles[: shown + 1])


def test_an_answer_whose_reply_was_lost_is_stored_once(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link)
        user.page.route("**/record", lambda route: (route.fetch(), route.abort()))
        user.press("n")
        assert user.text("#saving").startswith("Not saved") and said(tmp_path)
        user.page.unroute("**/record")
        user.press("n")
        assert said(tmp_path) == {user.tiles()[0]: False}
        user.press("z")
        assert said(tmp_path) == {}


def test_enter_pressed_twice_accepts_no_picture_unseen(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, held = tab(link), []
        tiles = user.tiles()
        user.page.route("**/record", lambda route: held.append(route))
        user.page.keyboard.press("Enter")
        user.page.keyboard.press("Enter")
        while not held:
            user.page.wait_for_timeout(10)
        assert user.tiles() == tiles and user.text("#saving") == "Saving…"
        held[0].continue_()
        assert user.settle().tiles() and said(tmp_path) == dict.fromkeys(tiles, True)


def test_answers_go_on_while_it_retrains_and_the_screen_holds_still(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, held = tab(link), []
        tiles = user.tiles()
        user.page.route("**/retrain*", lambda route: held.append(route))
        user.press("r", "n", "r")
        assert said(tmp_path) == {tiles[0]: False} and len(held) == 1
        held[0].continue_()
        user.wait_for("Retrained")
        assert user.tiles() == tiles and user.page.is_enabled("#retrain")


def test_two_tabs_keep_each_others_answers(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        one, two = tab(link), tab(link)
        tiles = one.tiles()
        assert tiles == two.tiles()
        one.press("n", "n")
        two.press("Enter")
        expected = dict.fromkeys(tiles, True) | dict.fromkeys(tiles[:2], False)
        assert said(tmp_path) == expected and "Kept 2 answers" in two.text("#saving")

        one.page.evaluate("dispatchEvent(new Event('focus'))")
        assert one.settle().page.locator(".tile.accept").count() == len(tiles) - 2
        one.press("z")
        del expected[tiles[1]]
        assert said(tmp_path) == expected
        two.press("z")
        assert said(tmp_path) == {tiles[0]: False}
