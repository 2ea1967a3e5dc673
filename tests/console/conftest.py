from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from playwright.sync_api import sync_playwright

from tests.support.chromium import DEVICES, Tab, launch


@pytest.fixture(scope="module")
def chromium():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield launch(playwright)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def tab(chromium):
    """Opens a page as one of a team. The test fails if the browser complained of anything."""
    tabs = []
    with ExitStack() as cleanups:

        def open_tab(team, path, device="desktop", **options):
            tabs.append(opened := Tab(chromium, team.stack.url, device, **options))
            cleanups.callback(opened.context.close)
            opened.goto(f"{team.post('sign-in-links')['url']}?{urlencode({'next': path})}")
            return opened

        yield open_tab
        assert [complaint for each in tabs for complaint in each.complaints] == []
