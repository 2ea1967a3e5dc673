import pytest

from tests.accounts.people import add_provider
from tests.accounts.provider import Provider
from tests.console.conftest import chromium, tab  # noqa: F401


@pytest.fixture(autouse=True)
def _no_rules_left(stack):
    """One org's rule holds every operator, and the stack outlives the test."""
    yield
    stack.sql("UPDATE orgs_org SET requires_mfa = false, requires_sso = false")


@pytest.fixture
def provider(team, serve):
    server = serve(Provider)
    assert "was added" in add_provider(team, team.browser(), server.url).text
    return server
