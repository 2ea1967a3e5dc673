from uuid import uuid4

from playwright.sync_api import expect

from tests.support.team import Team


def test_an_orgs_admin_goes_from_the_console_to_the_admin_and_invites_someone(stack, tab, device):
    team = Team.in_a_new_org(stack, operator=False)
    team.post("projects", name="App", slug="app")
    team.post("profiles", name="usual", provider="openai", model="gpt-5", secret_name="key")
    team.post("assignments", arms=[{"profile": "usual"}])
    # The admin reads the scheme as it loads, and an iPad is inspected in the dark.
    page = tab(team, "/", device, color_scheme="dark" if device == "ipad" else "light")

    def choose(name):
        if device != "desktop":
            page.button("Menu").click()
        page.get_by_label("Admin", exact=True).get_by_role("link", name=name).first.click()
        page.wait_for_load_state()

    page.link("Admin").click()
    expect(page.get_by_role("heading", name="People")).to_be_visible()
    page.inspect("admin")
    choose("Effective profile")
    expect(page.get_by_text("openai:gpt-5").first).to_be_visible()
    page.inspect("admin-effective-profile")
    choose("Environments")
    page.link("default").click()
    expect(page.button("Save")).to_be_visible()
    page.inspect("admin-environment")
    choose("Secrets")
    expect(page.link("Add the first")).to_be_visible()
    page.inspect("admin-empty")
    choose("Members")
    expect(page.link(team.me["username"])).to_be_visible()
    page.inspect("admin-list")
    page.link("Invite someone").click()
    page.get_by_label("For", exact=False).first.fill("Ada")
    page.inspect("admin-form")
    page.button("Save").click()
    link = page.locator(".shown-once").inner_text()
    page.inspect("admin-shown-once")
    choose("Back to the console")
    expect(page.link("Admin")).to_be_visible()

    page.context.clear_cookies()
    page.goto(link)
    page.get_by_label("Username").fill(f"ada-{uuid4().hex[:8]}")
    for field in page.get_by_label("Password").all():
        field.fill("correct horse battery")
    page.inspect("join")
    page.button("Make an account and join").click()

    expect(page.get_by_text("You have joined Acme")).to_be_visible()
    expect(page.link("Admin")).to_have_count(0)
