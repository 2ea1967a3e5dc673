import pytest
from playwright.sync_api import expect

from tests.accounts.people import App, slug_of, with_password


@pytest.mark.parametrize("device", ["desktop", "iphone"])
def test_a_person_adds_an_authenticator_and_signs_in_through_the_provider(
    team, provider, tab, device
):
    page = tab(with_password(team.colleague()), "/account/", device)
    page.inspect("account")
    page.link("Change your password").click()
    page.inspect("password")
    page.link("Back to your account").click()
    page.button("Link Okta").click()
    expect(page.get_by_text("Confirmed by")).to_be_visible()

    page.link("Add an authenticator").click()
    page.inspect("add-authenticator")
    app = App(page.get_by_label("Key", exact=True).input_value())
    page.get_by_label("Authenticator code").fill(app.code())
    page.button("Add it").click()
    page.inspect("recovery-codes")
    assert len(page.locator("#codes").inner_text().splitlines()) == 10

    page.context.clear_cookies()
    page.goto(team.post("invitations", name="Bo")["url"])
    page.inspect("join")
    page.goto("/sessions/")
    page.inspect("sign-in")
    page.get_by_label("Organisation").fill(slug_of(team))
    page.button("Use single sign-on").click()
    page.get_by_label("Code").fill(app.code())
    page.inspect("code")
    page.button("Continue").click()
    expect(page.get_by_role("heading", name="Sessions", exact=True)).to_be_visible()
