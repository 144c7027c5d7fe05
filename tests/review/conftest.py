import pytest
from evaluation.reports.browsing import browser_page
from review.tabs import Tab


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
