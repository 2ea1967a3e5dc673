import re

from apps.orgs.models import Member, User
from tests.support.agents import ONLY_TEST
from tests.support.team import Team
from tests.support.waiting import eventually


def refusals(team):
    return [(e["data"]["attempted"], e["data"]["code"]) for e in team.chain("request.refused")]


def test_an_operators_edit_goes_through_the_service_and_onto_that_orgs_chain(team):
    other = Team.in_a_new_org(team.stack)
    browser, org = team.browser(), other.me["org"]

    browser.submit("/admin/projects/project/add/", org=org, name="App", slug="app")
    browser.submit("/admin/orgs/secret/add/", org=org, name="token", value="a secret value")
    refused = browser.submit("/admin/policy/policyrevision/add/", org=org, text="permit all")

    assert [environment["name"] for environment in other.all("environments")] == ["default"]
    assert [entry["type"] for entry in other.chain()[1:]] == [
        "project.created",
        "environment.created",
        "secret.created",
    ]
    assert "unexpected token" in refused.text
    assert other.all("policies") == []


def test_a_rule_of_the_service_holds_in_the_admin(team):
    member = team.stack.sql("SELECT user_id FROM orgs_member WHERE id = %s", [team.me["id"]])
    fields = {"org": team.me["org"], "user": str(member[0][0]), "is_active": "on"}

    page = team.browser().submit(
        f"/admin/orgs/member/{team.me['id']}/change/", role="member", **fields
    )

    assert "needs an owner" in page.text
    assert team.get("members/me")["role"] == "owner"
    assert refusals(team) == [("admin.orgs_member_change", "last_owner")]


def test_a_new_password_is_on_the_chain(team):
    admin, browser = team.colleague(org_role="admin"), team.browser()
    name, first, second = admin.me["username"], "correct horse battery", "a staple and a horse"
    user = User.objects.get(username=name)
    change = f"/admin/orgs/user/{user.id}/password/"
    browser.submit(change, password1=first, password2=first, usable_password="true")
    browser.submit("/sign-in/", username=name, password=first)

    page = browser.get("/admin/password_change/").url.path
    assert page == "/account/password/"
    browser.submit(page, oldpassword=first, password1=second, password2=second)

    changes = "SELECT seq FROM audit_entry WHERE type = 'user.changed' AND data->>'id' = %s"
    assert len(team.stack.sql(changes, [str(user.id)])) == 2


def test_the_admin_follows_the_role_in_the_org_that_is_chosen_in_the_console(team):
    owner = Team.in_a_new_org(team.stack, operator=False)
    with team.inside():
        Member.objects.create(user=User.objects.get(username=owner.me["username"]))
    browser = owner.browser()

    assert 'href="/admin/"' in browser.get("/").text
    assert 'href="/admin/"' not in browser.submit("/org", org=team.me["org"]).text
    assert browser.get("/admin/orgs/secret/").status_code == 403
    assert refusals(team) == [("admin.orgs_secret_changelist", "org_admin_required")]


def test_an_orgs_admin_configures_their_own_org_and_nothing_of_the_host(team):
    admin, other = team.colleague(org_role="admin"), Team.in_a_new_org(team.stack)
    browser = admin.browser()
    [(pool,), *_] = team.stack.sql("SELECT id FROM pools_pool WHERE org_id IS NULL")

    browser.submit("/admin/projects/project/add/", org=other.me["org"], name="App", slug="app")
    taken = browser.submit("/admin/projects/project/add/", name="As I typed it", slug="app")
    [environment] = team.all("environments")
    browser.submit(
        f"/admin/projects/environment/{environment['id']}/change/",
        project=environment["project"],
        name="default",
        test_command="make",
        private_addresses='["10.0.0.0/8"]',
    )
    stored = browser.submit("/admin/orgs/secret/add/", name="token", value="a secret value")
    key = browser.submit("/admin/orgs/apikey/add/", name="laptop")
    promoted = browser.submit(
        f"/admin/orgs/member/{admin.me['id']}/change/", role="owner", is_active="on"
    )
    resized = browser.submit(f"/admin/pools/pool/{pool}/change/", capacity=99)
    history = browser.get(f"/admin/projects/environment/{environment['id']}/history/")

    [environment] = team.all("environments")
    assert (environment["test_command"], environment["private_addresses"]) == ("make", [])
    assert other.all("projects") == []
    assert "already exists" in taken.text
    assert 'value="As I typed it"' in taken.text
    assert "a secret value" not in stored.text
    assert Team(team.stack, re.search(r"rensei_key_\w+", key.text)[0]).me == admin.me
    assert "Only an owner" in promoted.text
    assert resized.status_code == 403
    assert [code for _, code in refusals(team)] == ["org_owner_required", "not_allowed"]
    assert "environment.changed" in history.text
    assert "secret.created" not in history.text


def test_an_orgs_admin_holds_their_org_to_a_share_of_a_pool(team, repo):
    browser, other = team.colleague(org_role="admin").browser(), Team.in_a_new_org(team.stack)
    browser.submit("/admin/pools/pool/add/", name="local", capacity=0)
    [(share,)] = team.stack.sql("SELECT id FROM pools_pool WHERE org_id = %s", [team.me["org"]])
    held = team.start(repo, workflow=ONLY_TEST)
    eventually(held.sessions)

    assert other.run(repo, workflow=ONLY_TEST).status == "succeeded"
    assert held.session()["state"] == "queued"

    browser.submit(f"/admin/pools/pool/{share}/delete/", post="yes")
    assert held.settle().status == "succeeded"


def test_the_effective_profile_names_the_scope_that_won(team):
    project, other = team.post("projects", name="App", slug="app"), Team.in_a_new_org(team.stack)
    for name in ("usual", "careful"):
        team.post("profiles", name=name, provider="openai", model=name, secret_name="key")
    team.post("assignments", arms=[{"profile": "usual"}])
    team.post("assignments", project=project["id"], work_type="qa", arms=[{"profile": "careful"}])
    other.post("assignments", work_type="research", arms=[{"profile": "theirs"}])

    def row(browser, work_type):
        asked = {"project": project["id"], "work_type": work_type}
        table = browser.get("/admin/effective-profile/", params=asked).text.split("<tbody")[1]
        return re.findall(r">\s*([^<>\s]+)\s*</td>", table)

    for browser in (team.browser(), team.colleague(org_role="admin").browser()):
        assert row(browser, "qa") == ["QA", "project", "1", "native", "careful", "openai:careful"]
        assert row(browser, "research")[1:] == ["org", "1", "native", "usual", "openai:usual"]
