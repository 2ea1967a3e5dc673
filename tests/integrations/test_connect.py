"""`rensei connect`, `rensei connections` and the admin's page."""

import json
import os
import pty
import re
import select
import subprocess
from contextlib import closing
from urllib.parse import urlencode

import pytest

from apps.integrations import addresses
from apps.integrations.contract import services
from tests.integrations.connected import SHORT, WAITS, Connected, project_on
from tests.integrations.standins import Hosted, Reply
from tests.support.agents import ONLY_IMPLEMENT, agent
from tests.support.browser import Browser
from tests.support.team import Team
from tests.support.waiting import eventually


@pytest.fixture
def world(stand_in):
    return stand_in("github")


def connect(team, world, *flags, **credentials):
    variables = {field.name: field.variable for field in services[world.service].fields}
    env = {variables[name]: value for name, value in credentials.items()}
    return team.cli("connect", world.service, "--url", world.api_url, *flags, env=env)


def test_two_commands_lead_from_a_token_to_a_working_repository(team, world, tmp_path):
    world.person("ada")
    world.require_approvals(2, code_owner="olga")
    world.require_signed_commits()
    token, flow = tmp_path / "token", tmp_path / "flow.yaml"
    token.write_text(f"{world.credentials['token']}\r\n", encoding="utf-8-sig")
    flow.write_text(SHORT)

    listed = connect(team, world, "--read", f"token={token}")
    secret = re.search(r"shown this once: (\w+)", listed.stderr)[1]

    assert world.repository in listed.stdout
    assert "Nobody is mapped" in listed.stdout

    flags = ["--bind", world.repository.upper(), "--map", "@ada", "--workflow", flow]
    bound = connect(team, world, *flags, "--agent-command", agent(), "--test", "true")

    assert bound.returncode == 0, bound.stderr
    assert all(rule in bound.stdout.lower() for rule in ("code owner", "signed", "ada is user-"))
    assert secret not in bound.stdout + bound.stderr

    world.credentials = world.credentials | {"webhook_secret": secret}
    world.hook_url = re.search(r"Webhook: (\S+)", bound.stdout)[1]
    issue = world.file("Fix it", by="ada", labels=["rensei"])

    assert world.deliver(world.webhooks[0]).status_code == 200
    assert eventually(lambda: not world.is_open(issue))


def test_a_credential_that_fails_is_not_kept_and_does_not_replace_one_that_works(team, world):
    assert "RENSEI_GITHUB_TOKEN" in connect(team, world).complaint
    assert "refuses the credential" in connect(team, world, token="wrong-token").complaint
    assert team.all("connections") == []

    front = Connected(team, world)

    assert "refuses the credential" in connect(team, world, token="wrong-token").complaint
    assert front.fields["status"] == "ok"
    assert connect(team, world).returncode == 0


def test_a_broken_connection_shows_its_fix_and_its_work_goes_on_once_fixed(team, world, repo):
    front = Connected(team, world)
    project_on(team, repo)
    front.bind(as_repository=False, workflow=SHORT)
    world.revoked = True
    world.file("Fix it", by="ada", labels=["rensei"])
    front.until(lambda: front.fields["status"] == "broken")

    listed, page = team.cli("connections"), team.browser().get(f"/admin/connect/{front.id}/")

    assert listed.returncode == 1
    assert "Run `rensei connect github" in listed.stdout
    assert "Run `rensei connect github" in page.text

    world.revoked = False
    connect(team, world, token=world.credentials["token"])

    assert front.reaches(front.run(), "succeeded")
    assert len(team.chain("connection.broke")) == len(team.chain("connection.recovered")) == 1


def test_mistakes_in_a_binding_are_named_and_leave_nothing_behind(team, stand_in, repo):
    world = stand_in("linear")
    front = Connected(team, world)
    project_on(team, repo)

    def refusal(**wish):
        usual = {"place": world.team, "project": "app"}
        return team.refusal(f"connections/{front.id}/bind", **usual | wish)["message"]

    assert "sees no team named NOPE" in refusal(place="NOPE")
    assert "no such project (other)" in refusal(project="other")
    assert world.a_status in refusal(statuses={"review": "Nowhere"})
    assert "'working'" in refusal(statuses={"testing": world.a_status})
    assert "ticket.assigned" in refusal(workflow=ONLY_IMPLEMENT)
    assert team.all("sources") == team.all("bindings") == []
    assert "no test command" in front.bind(test_command=None)["warnings"][0]


def test_only_an_operator_names_an_address_that_is_not_the_makers(team, world):
    admin = team.colleague(org_role="admin")
    order = {"service": "github", "url": world.api_url, "credentials": world.credentials}

    assert admin.refusal("connections", **order)["code"] == "operator_required"
    assert world.calls == []

    team.post("connections", **order)

    assert admin.post(f"connections/{admin.all('connections')[0]['id']}/bind", place=world.team)


def test_a_connection_is_removed_only_once_its_runs_have_ended(team, world):
    front = Connected(team, world)
    front.bind(workflow=WAITS)
    world.file("Fix it", by="ada", labels=["rensei"])
    run = front.reaches(front.run(), "waiting")

    assert "Cancel them first" in connect(team, world, "--remove").complaint

    run.cancel()

    assert connect(team, world, "--remove").returncode == 0
    assert team.all("connections") == []
    assert "is not connected" in team.refusal("runs", title="More", project="app")["message"]


def test_the_admins_page_connects_binds_and_maps(team, world):
    world.person("ada")
    world.require_signed_commits()
    browser, token = team.browser(), world.credentials["token"]
    form = {"org": team.me["org"], "name": "github", "url": world.api_url}

    assert "GitHub" in browser.get("/admin/integrations/connection/add/").text

    refused = browser.submit("/admin/connect/?service=github", part_token="a-wrong-token", **form)
    made = browser.submit("/admin/connect/?service=github", part_token=token, **form)
    page = f"/admin/connect/{team.all('connections')[0]['id']}/"
    wish = {"place": world.repository, "environment": "default", "labels": "api, db"}
    bound = browser.submit(page, form="bind_form", **wish)
    mapped = browser.submit(page, form="map_form", handle="ada")

    assert "refuses the credential" in refused.text
    assert "a-wrong-token" not in refused.text
    assert world.repository in made.text
    assert "shown this once" in made.text
    assert token not in made.text
    assert "signed" in bound.text.lower()
    assert team.all("bindings")[0]["labels"] == ["api", "db"]
    assert f"ada is {team.me['username']}" in mapped.text
    assert team.colleague().browser().get(page).status_code == 403
    assert world.repository in team.colleague(org_role="admin").browser().get(page).text
    outsider = Team.in_a_new_org(team.stack, operator=False).browser()
    assert outsider.get(page).status_code == outsider.submit(page).status_code == 404
    intruded = outsider.submit("/admin/connect/?service=github", part_token=token, **form)
    assert "Select a valid choice" in intruded.text
    for model in ("connection", "source", "binding", "identity"):
        [row] = team.all({"identity": "identities"}.get(model, f"{model}s"))
        assert browser.get(f"/admin/integrations/{model}/{row['id']}/change/").status_code == 200


def test_a_payload_is_explained_with_no_server(new_stack, world, tmp_path):
    world.assign(issue := world.file("Fix it", by="ada"), by="ada")
    payload, broken = tmp_path / "payload.json", tmp_path / "broken.json"
    payload.write_text(json.dumps(world.webhooks[-1].payload), encoding="utf-16")
    broken.write_text("[1,")
    offline = new_stack()

    explained = offline.cli("webhook", "explain", "github", payload, "--json").json()

    assert (explained["trigger"], explained["subjects"][0]["id"]) == ("ticket.assigned", issue)
    ignored = offline.cli("webhook", "explain", "github", payload, "--event", "star")
    assert ignored.stdout.startswith("It fires no trigger.")
    assert "line 1, column 4" in offline.cli("webhook", "explain", "github", broken).complaint

    payload.write_text(urlencode({"payload": json.dumps(world.webhooks[-1].payload)}))

    assert "ticket.assigned" in offline.cli("webhook", "explain", "GitHub", payload).stdout


def test_a_public_address_goes_into_links_and_takes_webhooks(new_stack, world):
    assert "https://HOST" in new_stack("bad", RENSEI_PUBLIC_URL="ci.test").cli("up").stderr

    stack = new_stack(RENSEI_PUBLIC_URL="https://ci.test/")
    stack.up()
    front = Connected(Team(stack, stack.owner_key), world, webhooks=False)
    world.file("Fix it", by="ada")
    headers, body = world.signed(world.webhooks[0])
    proxied = front.hook_url.replace("https://ci.test", stack.url)

    assert front.hook_url == f"https://ci.test/hooks/{front.id}/"
    assert (
        Browser(stack.url)
        .post(proxied, headers=headers | {"Host": "ci.test"}, content=body)
        .is_success
    )
    assert front.logged("acme/app is bound to no environment")


def repository_of(team, project="app"):
    return team.get("environments", project=project)["results"][0]["repository"]


def test_a_forge_is_unbound_by_halves_and_its_run_goes_on(team, world):
    front = Connected(team, world)
    front.bind(workflow=WAITS)
    world.file("Fix it", by="ada", labels=["rensei"])
    run = front.reaches(front.run(), "waiting")

    assert "still start runs" in front.bind(as_source=False)["warnings"][0]
    assert "of their own" in connect(team, world, "--bind", world.team, "--remove").complaint
    assert "acme/app to app/default" in connect(team, world, "--unbind", "acme/web").complaint

    half = connect(team, world, "--unbind", world.team, "--no-repository", "--json").json()

    assert (half["unbound"]["as_source"], half["unbound"]["as_repository"]) == (True, False)
    assert team.all("bindings") == []
    assert repository_of(team)

    rest = connect(team, world, "--unbind", "https://example.test/acme/app.git")

    assert "no longer the repository of app/default" in rest.stdout
    assert repository_of(team) is None
    assert front.reaches(run.approve(), "succeeded")


def test_a_team_is_unbound_by_its_alias_from_the_project_that_is_named(team, stand_in, repo):
    front = Connected(team, world := stand_in("linear"))
    for slug in ("app", "web"):
        project_on(team, repo, slug)
        front.bind(project=slug)

    assert "--project" in connect(team, world, "--unbind", "eng").complaint
    assert "web/default" in connect(team, world, "--unbind", "eng", "--project", "web").stdout
    assert len(team.all("bindings")) == 1


def test_people_are_unmapped_by_the_name_that_mapped_them_or_while_it_is_broken(team, stand_in):
    front = Connected(team, world := stand_in("jira"), people=("ada", "bob"))

    assert "email address" in connect(team, world, "--map", "nobody").complaint
    assert connect(team, world, "--unmap", world.handle_of("ada")).returncode == 0
    assert "is not mapped" in connect(team, world, "--unmap", world.handle_of("ada")).complaint

    [bob] = team.all("identities")
    world.revoked = True

    assert "to replace it" in connect(team, world).complaint
    assert front.fields["status"] == "broken"
    assert "Nobody is mapped" in connect(team, world, "--unmap", bob["handle"]).stdout


def test_a_connection_to_another_service_is_not_removed(team, world):
    Connected(team, world)
    flags = ["--url", world.url, "--name", "github", "--remove"]

    assert "No Slack connection" in team.cli("connect", "slack", *flags).complaint
    assert len(team.all("connections")) == 1


def test_an_enterprise_server_is_found_from_the_address_of_a_page(team, stand_in):
    world = stand_in("github", enterprise=True)
    page = f"{world.url}/acme/app?tab=readme"

    made = team.post("connections", service="github", url=page, credentials=world.credentials)
    again = team.post("connections", service="github", url=world.url)

    assert made["url"] == again["url"] == world.api_url


@pytest.mark.parametrize(
    ("service", "given", "kept"),
    [
        ("github", "github.com/acme/app", "https://api.github.com"),
        ("github", "https://acme.ghe.com/", "https://api.acme.ghe.com"),
        ("github", "https://git.test/api/v3/user", "https://git.test/api/v3"),
        ("gitlab", "https://git.test/lab/api/v4/user", "https://git.test/lab/api/v4"),
        ("jira", "Acme.atlassian.net/browse/ENG-1?a=b#c", "https://acme.atlassian.net"),
        ("jira", "https://jira.test/ex/jira/1/rest/api/3", "https://jira.test/ex/jira/1"),
        ("linear", "https://linear.app/acme/team/ENG", "https://api.linear.app"),
        ("linear", "https://proxy.test/graphql", "https://proxy.test"),
        ("slack", "https://slack.com.test/api", "https://slack.com.test/api"),
    ],
)
def test_a_pasted_address_is_cut_down_to_the_apis(service, given, kept):
    assert addresses.tidied(services[service], given) == kept


class Elsewhere(Hosted):
    """A server that is none of the services, and is content with any request."""

    body = b"<html>Welcome</html>"

    def answer(self, call):
        return Reply(self.body)


def test_a_wrong_address_is_named_and_nothing_is_kept(team, tmp_path):
    def refusal(service, url):
        parts = {"jira": {"email": "a@b.test", "token": "t"}, "linear": {"api_key": "k"}}
        credentials = parts.get(service, {"token": "t"})
        said = team.refusal("connections", service=service, url=url, credentials=credentials)
        return said["message"]

    with closing(Elsewhere(tmp_path)) as server:
        for server.body in (Elsewhere.body, {"welcome": True}, [1]):
            for service in services:
                assert "Nothing was changed" in refusal(service, server.url), service
        assert "password" in refusal("github", server.url.replace("//", "//me:secret@"))
        assert "not a web address" in refusal("github", f"{server.url}/a b")
        assert "not a web address" in refusal("github", server.url.replace("http", "ssh"))

    assert f"(ConnectError). Check that {server.url} is right" in refusal("github", server.url)
    assert "--url is empty" in team.cli("connect", "jira", "--url", "").complaint
    assert team.all("connections") == []


def test_a_credential_is_read_as_people_save_it_or_its_fault_is_named(team, stand_in, tmp_path):
    world, file = stand_in("github", app=True), tmp_path / "part"
    key = world.credentials["private_key"]

    def reading(part, text):
        file.write_text(text, newline="")
        return connect(team, world, "--read", f"{part}={file}", app_id=world.credentials["app_id"])

    assert reading("private_key", f'"{key}"'.replace("\n", "\r\t")).returncode == 0
    assert "is empty" in reading("private_key", "\n").complaint
    assert "second line" in reading("token", "# For Rensei\nabc").complaint
    assert "Copy it again" in reading("token", "abc\u200b").complaint
    assert "hunter2" not in connect(team, world, "--read", "token=hunter2").complaint


def answering(team, arguments, answers):
    """Run a command at a terminal. Each answer is typed once its prompt has been shown."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    env = team.stack.environment | {"RENSEI_API_KEY": team.key}
    process = subprocess.Popen([team.stack.program, *arguments], env=env, **streams)
    try:
        for prompt, answer in answers.items():
            shown = ""
            while not re.search(f"{prompt}[^\n]*: $", shown):
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096).decode()
            os.write(ours, f"{answer}\n".encode())
        return process.wait(60)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_terminal_is_asked_for_the_site_and_again_once_it_is_broken(team, stand_in):
    world = stand_in("jira")
    parts = {name: world.credentials[name] for name in ("email", "token", "webhook_secret")}

    assert answering(team, ["connect", "jira"], {"site": f"{world.url}/browse/A-1"} | parts) == 0

    world.revoked = True
    connect(team, world)
    world.revoked = False

    assert answering(team, ["connect", "jira", "--url", world.url], parts) == 0
    assert team.all("connections")[0]["status"] == "ok"


def test_a_terminal_is_asked_for_a_private_keys_file(team, stand_in, tmp_path):
    world, key = stand_in("github", app=True), tmp_path / "app.pem"
    key.write_text(world.credentials["private_key"])
    parts = {"token": "", "app_id": world.credentials["app_id"], "private_key": key}
    parts |= {"installation_id": "", "webhook_secret": ""}

    assert answering(team, ["connect", "github", "--url", world.url], parts) == 0


def test_a_second_connection_keeps_its_credential_and_warns_of_a_double_binding(team, world):
    Connected(team, world).bind()
    connect(team, world, "--name", "second", token=world.credentials["token"])
    flags = ["--name", "second", "--bind", world.team, "--project", "app", "--no-repository"]

    assert "bound through github too" in connect(team, world, *flags, token="the-firsts").stdout


def test_a_binding_that_would_drop_or_replace_something_says_so(team, world, repo):
    front = Connected(team, world)
    project_on(team, repo)

    def refusal(**wish):
        return team.refusal(f"connections/{front.id}/bind", place=world.team, **wish)["message"]

    assert "bind nothing" in refusal(as_source=False, as_repository=False)
    assert "go with the issues" in refusal(as_source=False, workflow=SHORT)
    assert "Use one of: app" in refusal(as_repository=False, project="ap")
    assert "Until now, app/default worked on" in front.bind(labels=["api"])["warnings"][0]

    connect(team, world, "--bind", world.team, "--when-label", "")
    team.stack.sql(
        "UPDATE integrations_remote SET key = 'acme/old' WHERE connection_id = %s", [front.id]
    )

    assert team.all("bindings")[0]["labels"] == []
    assert "--unbind acme/old" in refusal(project="app")


def test_a_test_command_that_cannot_run_is_refused_before_anything_is_bound(team, world):
    Connected(team, world)

    refused = connect(team, world, "--bind", world.team, "--test", "pytset-is-a-typo")

    assert "has no program" in refused.complaint
    assert team.all("bindings") == []


def test_an_app_that_is_not_installed_says_so_and_is_not_marked_as_broken(team, stand_in):
    world = stand_in("linear", credential="app")
    made = team.post("connections", service="linear", url=world.url, credentials=world.credentials)

    assert team.refusal(f"connections/{made['id']}/bind", place="ENG")["code"] == "not_installed"
    assert "install link" in team.cli("connections").stdout


def test_nobody_is_mapped_on_vercel_and_it_takes_no_label(team, stand_in):
    Connected(team, world := stand_in("vercel"), people=())

    assert "--map" not in connect(team, world).stdout
    assert "Nobody acts from Vercel" in connect(team, world, "--map", "ada").complaint
    assert "no tracker" in connect(team, world, "--bind", "shop", "--label", "go").complaint


def test_the_admins_page_binds_a_forge_by_halves_and_takes_things_back(team, world):
    front, browser = Connected(team, world), team.browser()
    page = f"/admin/connect/{front.id}/"
    place = {"place": world.repository, "project": "app", "environment": "default"}

    shown = browser.submit(page, form="bind_form", use="repository", **place)

    assert "(as its repository)" in shown.text
    assert team.all("bindings") == []

    browser.submit(page, form="unbind_form", use="repository", **place)
    shown = browser.submit(page, form="bind_form", use="issues", **place)
    browser.submit(page, form="unmap_form", handle=team.all("identities")[0]["account_id"])

    assert "(its issues)" in shown.text
    assert (repository_of(team), len(team.all("bindings"))) == (None, 1)
    assert team.all("identities") == []


def test_a_change_to_a_source_or_a_binding_leaves_what_it_stands_for(team, world):
    Connected(team, world).bind()
    [source], [binding] = team.all("sources"), team.all("bindings")

    changed_source = team.patch(f"sources/{source['id']}", key="another/place")
    changed_binding = team.patch(
        f"bindings/{binding['id']}", labels=["bug"], bound_by=team.colleague().me["id"]
    )

    assert changed_source["key"] == source["key"]
    assert changed_binding["bound_by"] == binding["bound_by"]
    assert changed_binding["labels"] == ["bug"]
