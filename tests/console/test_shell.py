from playwright.sync_api import expect

from apps.core.tenancy import across_orgs
from apps.orgs.models import Member, Org, User


def test_a_person_switches_org_and_theme_and_signs_out(team, tab, device):
    with across_orgs("a test's set-up"):
        other = Org.objects.create(name="Beta & <Co>", slug=f"beta-{team.me['org']}")
        Member.objects.create(org=other, user=User.objects.get(username=team.me["username"]))
    page = tab(team, "/", device)

    page.button("Acme").click()
    page.button("Switch between light and dark").click()
    page.inspect("menu")
    page.button("Beta & <Co>").click()

    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.button("Beta & <Co>").click()
    page.button(f"Sign out {team.me['username']}").click()
    expect(page.button("Sign in")).to_be_visible()
    page.inspect("sign-in")
