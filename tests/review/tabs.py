"""A user of the review page in Chromium."""

from contextlib import contextmanager

from evaluation.reports.browsing import WIDTHS, fits

SIZES = WIDTHS | {"small phone": (320, 568)}
SMALLEST_TARGET, PATIENCE = 44, 300_000  # pixels; milliseconds
AGAIN_WHEN_SETTLED = """(spot) => {
  window.hasTappedAgain = false;
  document.addEventListener("settled", () => {
    document.elementFromPoint(...spot).click();
    window.hasTappedAgain = true;
  }, { once: true });
}"""


class Tab:
    """Each step waits until the page has done all that it was told, and counts as a glance."""

    def __init__(self, browser, device):
        width, height = SIZES[device]
        touch = dict.fromkeys(["has_touch", "is_mobile"], device != "desktop")
        self.page = browser.new_page(viewport={"width": width, "height": height}, **touch)
        self.errors = []
        self.page.on("pageerror", self.errors.append)

    def open(self, link):
        self.page.goto(link)
        self.page.wait_for_selector("#waiting", state="hidden", timeout=PATIENCE)
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]")
        self.page.wait_for_function("() => [...document.images].every(image => image.complete)")
        self.page.evaluate("document.querySelector('main').classList.remove('fresh')")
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

    def double_tap(self, selector):
        """The second tap comes once the page has done what the first one said."""
        box = self.page.locator(selector).bounding_box()
        spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.evaluate(AGAIN_WHEN_SETTLED, spot)
        self.page.mouse.click(*spot)
        self.page.wait_for_function("() => window.hasTappedAgain")
        self.settle()

    @contextmanager
    def slow_saves(self):
        """No answer reaches the server until the block has ended."""
        held = []
        self.page.route("**/record", lambda route: held.append(route), times=1)
        yield
        while not held:
            self.page.wait_for_timeout(10)
        held[0].continue_()
        self.settle()

    def tiles(self):
        script = "tiles => tiles.map(tile => [tile.dataset.image, tile.dataset.label])"
        return [tuple(tile) for tile in self.page.locator("#grid .tile").evaluate_all(script)]

    def rows(self):
        self.page.wait_for_selector(".label")
        self.page.wait_for_selector("#remark:text('Writing')", state="hidden")
        self.settle()
        return self.page.locator(".label .text").all_text_contents()

    def text(self, selector):
        return self.page.text_content(selector).strip()

    def check_layout(self):
        """Nothing sticks out, every picture shows, and a finger can hit every control."""
        broken = """images => Promise.all(images.map(i => i.decode().then(() => 0, () => 1)))"""
        assert fits(self.page) and not any(self.page.locator("img").evaluate_all(broken))
        cut = "all => all.filter(e => e.getBoundingClientRect().right > innerWidth).length"
        assert not self.page.locator(":is(.tabs, .actions, .bar) > *").evaluate_all(cut)
        sides = "all => all.map(e => [Math.min(e.offsetWidth, e.offsetHeight), e.outerHTML])"
        controls = self.page.locator(
            ":is(button, input:not([type=checkbox]), select, a):visible"
        ).evaluate_all(sides)
        assert [html for side, html in controls if side < SMALLEST_TARGET] == []
