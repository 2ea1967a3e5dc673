"""`rensei connect`, `rensei connections` and the admin's page."""

import json
import re

import pytest

from apps.integrations.contract import services
from tests.integrations.connected import SHORT, WAITS, Connected, project_on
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
    assert team.colleague(org_role="admin").browser().get(page).url.path == "/sign-in/"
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
    assert "not a JSON object" in offline.cli("webhook", "explain", "github", broken).complaint


def test_a_public_address_goes_into_links_and_takes_webhooks(new_stack, world):
    assert "https://HOST" in new_stack("bad", RENSEI_PUBLIC_URL="ci.test").cli("up").complaint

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
