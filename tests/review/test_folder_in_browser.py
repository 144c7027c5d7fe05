"""From a bare folder to written sidecars, in Chromium, with the real command and tiny models."""

from pathlib import Path

import pytest
from helpers import write_scenes
from published import write_deep_siglip, write_smolvlm
from review.reviews import said, served, sidecars
from review.tabs import PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.ci]


@pytest.fixture
def link():
    write_scenes(Path("photos"), 70)
    models = "--encoder", write_deep_siglip("siglip", 1), "--language-model", write_smolvlm("vlm")
    with served("lyn_tf", "review", "photos", *models, "--port", 0) as (process, address):
        yield address
        process.terminate()
        assert process.wait() == 0


def accepted(label):
    return {name for (name, tag), yes in said(Path("photos")).items() if yes and tag == label}


def written(label, field="dc:subject"):
    return {name for name, labels in sidecars(Path("photos"), field).items() if label in labels}


def wait_for_summary(user, opening):
    user.page.wait_for_selector(f"#writing-summary:has-text('{opening}')")


def test_by_keyboard(link, tab):
    user = tab(link)
    user.page.wait_for_selector("#proposed .tile")
    user.settle().press("a", *"kite, Sea", "Escape", "Enter")
    assert user.text("#grid-title") == "kite" and "Sea" in user.text("#tag-list")
    tiles = user.tiles()
    with user.slow_saves():
        for key in ("n", "Enter", "Enter"):
            user.page.keyboard.press(key)
    assert said(Path("photos")) == dict.fromkeys(tiles, True) | {tiles[0]: False}

    user.press("h")
    assert set(user.tiles()) == set(tiles[1:])
    user.press("5", *"a red one", "Enter")
    found = [name for name, _ in user.tiles()]
    user.press("n", "Enter", *"reds", "Enter")
    assert user.text("#grid-title") == "reds" and user.tiles()
    assert accepted("reds") == set(found[1:])
    user.press("t", "w")
    user.page.wait_for_selector("#write:focus")
    assert not sidecars(Path("photos"))
    user.press("Enter")
    wait_for_summary(user, "Files written")
    assert written("kite") == accepted("kite")
    assert (
        written("reds") - written("reds", "lyn:MachineTags") == accepted("reds") < written("reds")
    )
    user.page.click("#unwrite")
    wait_for_summary(user, "Undone")
    assert not list(Path("photos").glob("*.xmp"))


def test_by_touch_with_tags_and_captions(link, tab):
    user = tab(link, "small phone")
    user.page.wait_for_selector("#proposed .tile")
    user.settle().check_layout()
    label = user.text("#proposed .tile")
    user.tap("#proposed .tile")
    user.tap("#add-names")
    user.check_layout()
    wrong, *right = user.tiles()
    user.tap(".tile .reject")
    user.double_tap("#proceed")
    assert said(Path("photos")) == dict.fromkeys(right, True) | {wrong: False}

    user.tap("#tasks a:text('Captions')")
    user.page.wait_for_selector(".label", timeout=PATIENCE)
    user.settle().check_layout()
    name = user.text("#photo")
    assert user.page.locator("#new-label").bounding_box()["y"] < 568 - 2 * 44
    user.tap("#new-label")
    user.page.keyboard.insert_text("Two shapes.")
    with user.slow_saves():
        user.page.tap("#pick")
        user.page.tap("#pick")
    user.tap("[data-command=write]")
    user.page.tap("#write")
    wait_for_summary(user, "Files written")
    user.check_layout()
    assert written(label) == {name for name, _ in right}
    assert sidecars(Path("photos"), "dc:description") == {name: {"Two shapes."}}
    user.page.tap("#unwrite")
    wait_for_summary(user, "Undone")
    assert not list(Path("photos").glob("*.xmp"))
