"""The whole job in Chromium, by keyboard and by touch. What is stored is read from the file."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from evaluation.reports.browsing import WIDTHS, fits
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


@contextmanager
def serving(kind, folder, link="//:0"):
    with served("review.reviews", kind, folder, urlsplit(link).port) as started:
        yield started


def is_past_the_likely(user):
    return "less likely" in user.text("#grid-hint")


def is_true(tile):
    return tile[1] in truth(tile[0])


def test_tags_are_reviewed_from_the_keyboard(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, expected = tab(link), {}
        user.press("/", *"RE", "Enter")
        assert user.text("#grid-title") == "red"
        while (tiles := user.tiles()) and not is_past_the_likely(user):
            user.press(*("ArrowRight" if is_true(tile) else "n" for tile in tiles), "Enter")
            expected |= {tile: is_true(tile) for tile in tiles}
        assert said(tmp_path) == expected and len(set(expected.values())) == 2
        assert user.text("#saving") == "Saved"

        user.press("j")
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
        assert user.tiles() and not set(user.tiles()) & expected.keys()

        user.press("4")
        user.page.wait_for_selector(".tile")
        user.settle().press("n")
        assert said(tmp_path) == expected | {user.tiles()[0]: False}
        assert user.text("#progress").startswith(f"{len(expected) + 1} answers")
        user.press("l", "Shift+Tab", "Enter", "Escape")
        assert never_suggested(tmp_path) == set()


def test_tags_are_reviewed_by_touch(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user, expected = tab(link, "phone"), {}
        user.tap("#tag-list [title=red]")
        user.check_layout()
        while (tiles := user.tiles()) and not is_past_the_likely(user):
            for name, _ in (tile for tile in tiles if not is_true(tile)):
                user.tap(f".tile[data-image='{name}'] .reject")
            user.tap("#proceed")
            expected |= {tile: is_true(tile) for tile in tiles}
        assert said(tmp_path) == expected and len(set(expected.values())) == 2

        user.tap("#tag-list [title=blue]")
        tiles = user.tiles()
        user.tap("#reject-rest")
        assert said(tmp_path) == expected | dict.fromkeys(tiles, False)
        user.tap("[data-command=undo]")
        user.tap(".tile .photo")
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
        user.tap("[data-view=findings]")
        user.page.wait_for_selector(".tile")
        expected[user.settle().tiles()[0]] = True
        user.tap(".tile .accept")
        user.check_layout()
        assert said(tmp_path) == expected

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
        do(["Enter", "Enter"], "#next", "#previous", "#pick")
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
        user.wait_for("The server is back. Give your last answer again.")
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


@pytest.mark.parametrize("device", WIDTHS)
def test_a_double_tap_answers_no_picture_unseen(tmp_path, tab, device):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link, device)
        tiles = user.tiles()
        user.double_tap("#proceed")
        assert user.tiles() and said(tmp_path) == dict.fromkeys(tiles, True)


def test_enter_accepts_nothing_in_a_grid_with_no_likely_picture(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link)
        label = user.text("#grid-title")
        while user.text("#proceed span").startswith("Accept"):
            user.press("Enter")
        before = said(tmp_path)
        user.press("j", "k")
        first, *_ = user.tiles()
        user.press(" ", "Enter")
        assert said(tmp_path) == before | {first: True} and user.text("#grid-title") != label


def test_the_rest_are_the_pictures_in_sight(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link)
        first, *others = before = user.tiles()
        user.page.route(f"**/small/{content(first[0]).hex()}", lambda route: route.abort())
        user.page.reload()
        user.open(link).page.set_viewport_size({"width": 900, "height": 600})
        user.page.wait_for_function(f"() => document.images.length < {len(before)}")
        shown = len(user.tiles())
        assert user.page.evaluate("grid.scrollHeight <= grid.clientHeight")
        assert user.text("#proceed span") == f"Accept {shown - 1}"
        user.press("Enter")
        assert said(tmp_path) == dict.fromkeys(others[: shown - 1], True)


def test_a_picture_opens_on_the_grids_tag_and_back_returns_there(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link)
        user.press("j")
        tiles = user.tiles()
        user.press("o", "ArrowRight", "y")
        assert said(tmp_path) == {tiles[1]: True}
        user.page.go_back()
        user.page.wait_for_selector("#grid .tile.accept")
        assert user.settle().tiles() == tiles
        user.page.go_back()
        user.page.wait_for_selector(f"#grid-title:not(:text-is('{tiles[0][1]}'))")
        assert user.page.url.startswith(link)


def test_a_grid_that_cannot_be_loaded_says_so_and_comes_back(tmp_path, tab):
    with serving("tags", tmp_path) as (_, link):
        user = tab(link)
    user.press("j")
    assert user.text("#grid") == "The pictures could not be loaded."
    with serving("tags", tmp_path, link):
        user.page.wait_for_selector("#grid .tile")
        assert user.page.get_attribute("#saving", "data-state") != "failed"


def test_enter_stops_at_the_last_picture_without_a_caption(tmp_path, tab):
    with serving("captions", tmp_path) as (_, link):
        user = tab(f"{link}#view=picture&content={content(NAMES[49]).hex()}")
        first = user.rows()[0]
        user.settle().press("Enter", "Enter", "ArrowRight")
        user.rows()
        user.settle().press("Enter")
        assert said(tmp_path) == {(NAMES[49], first): True} and user.text("#photo") == NAMES[51]

        own = user.rows()[0]
        user.settle().press("e", *" Yes.", "Enter")
        assert said(tmp_path).items() >= {
            ((NAMES[51], own), False),
            ((NAMES[51], f"{own} Yes."), True),
        }


def test_what_is_typed_during_a_slow_save_is_text_and_outlasts_next_and_a_reload(tmp_path, tab):
    with serving("captions", tmp_path) as (_, link):
        user = tab(link)
        first = user.rows()[0]
        with user.settle().slow_saves():
            user.page.keyboard.press("Enter")
            user.page.keyboard.type("aNo zany cows")
        assert said(tmp_path) == {(NAMES[0], first): True} and user.text("#photo") == NAMES[1]
        user.press("Escape", "ArrowRight")
        assert f"text for {NAMES[1]} is not added" in user.text("#saving")
        user.press("ArrowLeft")
        user.page.reload()
        user.rows()
        assert user.page.input_value("#new-label") == "No zany cows"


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
