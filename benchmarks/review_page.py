"""How fast `lyn review` answers keys in Chromium: `python -m benchmarks.review_page --help`.

The folder is the `known` one of `benchmarks.opening`, whose pictures are small. It needs Linux.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.opening import make_known

LYN = [sys.executable, "-m", "lyn_tf"]
# The milliseconds from a key to the first frame after the page has done what it says.
TIMED = """() => { window.timed = new Promise((resolve) => {
  addEventListener("keydown", (key) => document.addEventListener("settled", function done() {
    document.removeEventListener("settled", done);
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - key.timeStamp)));
  }), { once: true, capture: true });
}); }"""
SHOWN = """async () => {
  await Promise.all([...document.images].map((image) => image.decode()));
  return performance.now();
}"""
KEYS = {  # each view's key, and those that are timed in it
    "1": [("n", "By tag: mark one"), ("Enter", "By tag: accept the rest"), ("j", "Next tag")],
    "2": [("y", "By picture: accept"), ("z", "Undo"), ("ArrowRight", "Next picture")],
    "3": [("y", "Worth asking: accept")],
}


class Clock:
    """Keeps each step's milliseconds: on the clock, and of the server's and Chromium's threads."""

    def __init__(self, server: int, browser: Browser) -> None:
        self.steps: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._server, self._session = server, browser.new_browser_cdp_session()

    def threads(self) -> Counter[Path]:
        found = self._session.send("SystemInfo.getProcessInfo")["processInfo"]
        used = Counter[Path]()
        for process in [self._server, *(each["id"] for each in found)]:
            with suppress(OSError):
                for path in Path(f"/proc/{process}/task").glob("*/schedstat"):
                    used[path] = int(path.read_text().split()[0])
        return used

    def add(self, title: str, milliseconds: float, before: Counter[Path]) -> None:
        self.steps[title].append((milliseconds, (self.threads() - before).total() / 1e6))

    def press(self, page: Page, key: str, title: str) -> None:
        page.evaluate(TIMED)
        before = self.threads()
        page.keyboard.press(key)
        self.add(title, page.evaluate("timed"), before)
        self.rest(page)

    def rest(self, page: Page) -> None:
        """A user looks at the pictures before the next key, and meanwhile the server learns."""
        page.evaluate(SHOWN)
        time.sleep(1)


def measure(folder: Path, repeats: int) -> dict[str, list[tuple[float, float]]]:
    for answers in folder.glob("photos/.lyn"):
        shutil.rmtree(answers)
    with sync_playwright() as playwright, ExitStack() as stack:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        command, started = (
            [*LYN, "review", "photos", "--cache-dir=cache", "--port=0"],
            time.perf_counter(),
        )
        server = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        stack.enter_context(server)
        stack.callback(server.terminate)
        clock = Clock(server.pid, browser)
        before, link = clock.threads(), server.stdout.readline().strip()
        clock.add("The command prints its address", 1000 * (time.perf_counter() - started), before)
        page = browser.new_page()
        while (status := page.request.get(f"{link}status").json())["work"] or not status["ready"]:
            time.sleep(0.5)
        clock.add("All the pictures are rated", 1000 * (time.perf_counter() - started), before)
        for _ in range(3):
            page.close()
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            clock.rest(page)
            before = clock.threads()
            page.goto(link, wait_until="commit")
            page.wait_for_selector("#grid .tile")
            clock.add("The page opens, with all its pictures", page.evaluate(SHOWN), before)
            clock.rest(page)
        for view, keys in KEYS.items():
            clock.press(page, view, f"Opening view {view} for the first time")
            for key, title in keys * repeats:
                clock.press(page, key, title)
    return clock.steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=50_000)
    parser.add_argument("--tags", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument(
        "--keep", type=Path, help="A folder that keeps the pictures for the next time."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "photos").exists():
            make_known(folder.absolute(), options.pictures, options.tags)
        times = measure(folder, options.repeats)
    print("| Step | Milliseconds: median (most) | Of processor time |\n|---|---|---|")
    for title, pairs in times.items():
        cells = (
            f"{statistics.median(ms):,.0f} ({max(ms):,.0f})" for ms in zip(*pairs, strict=True)
        )
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
