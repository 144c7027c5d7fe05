"""Opens pages in the Chromium that is on the PATH."""

import shutil
from contextlib import contextmanager

import pytest

WIDTHS = {"desktop": (1280, 800), "phone": (375, 740)}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def browser_page(device="desktop"):
    """Fails if a script of the page does."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on the PATH: install it, as with `apt install chromium`")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        width, height = WIDTHS[device]
        page = browser.new_page(
            viewport={"width": width, "height": height}, has_touch=device == "phone"
        )
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert not errors


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def smallest_target(page, selector):
    """The shortest side, in pixels, of the visible elements that `selector` finds."""
    boxes = [each.bounding_box() for each in page.locator(selector).all() if each.is_visible()]
    return min(min(box["width"], box["height"]) for box in boxes)


def pictures_show(page):
    return page.evaluate(
        "document.images.length && [...document.images].every(i => i.naturalWidth)"
    )
