import pytest

from tests.support import browsers


# Its event loop must be gone before other modules need one.
@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browsers.watched_page(browser) as page:
        yield page


@pytest.fixture
def firefox(tmp_path):
    with browsers.firefox(tmp_path) as firefox:
        yield firefox
