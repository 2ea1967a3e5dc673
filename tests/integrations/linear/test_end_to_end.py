"""Installing the app, and working with it, through a running stack."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest

from apps.integrations.contract import services
from apps.integrations.models import Connection
from tests.integrations.connected import SHORT, Connected, project_on
from tests.integrations.linear.helpers import workspace
from tests.support.agents import agent, verdict
from tests.support.browser import Browser


def connect(team, world):
    return team.post("connections", service="linear", url=world.url, credentials=world.credentials)


def redirect_from(install_url):
    """Where Linear sends the admin who agrees."""
    return Browser(install_url).get(install_url, follow_redirects=False).headers["location"]


def visit(url):
    return Browser(url).get(url)


@workspace(credential="app")
def test_an_install_link_installs_once_and_goes_on_the_chain(team, world):
    made = connect(team, world)
    first, second = (redirect_from(made["install_url"]) for _ in range(2))

    assert "installed in Acme" in visit(first).text
    assert visit(second).status_code == 403

    connection = team.get(f"connections/{made['id']}")
    assert (connection["account_handle"], connection["install_url"]) == ("rensei", "")
    assert connection["warnings"] == []
    assert [call.path for call in world.calls].count("/oauth/token") == 1
    [installed] = team.chain("connection.installed")
    assert {"app:assignable", "app:mentionable"} < set(installed["data"]["scopes"])
    assert team.chain("request.refused")[0]["data"]["code"] == "stale_install_link"
    assert "lin_oauth" not in str([connection, team.chain()])


@workspace(credential="app")
def test_a_callback_that_is_altered_old_or_declined_installs_nothing(team, world, monkeypatch):
    made = connect(team, world)
    back = redirect_from(made["install_url"])
    code = parse_qs(urlsplit(back).query)["code"][0]
    earlier = time.time() - 31 * 60
    with team.inside(), monkeypatch.context() as patch:
        connection = Connection.objects.get(id=made["id"])
        patch.setattr(time, "time", lambda: earlier)
        old_link = services["linear"].install_url(connection)

    assert visit(back.replace("state=", "state=x")).status_code == 403
    assert visit(redirect_from(old_link)).status_code == 403
    assert "no access" in visit(back.replace(f"code={code}", "error=access_denied")).text
    assert "grants no token" in visit(back.replace(code, "another")).text
    assert team.chain("connection.installed") == []
    assert visit(back).status_code == 200


@workspace(credential="app")
def test_an_install_whose_check_fails_says_how_to_finish(team, world):
    made = connect(team, world)
    world.fail(lambda call: call.path == "/graphql")

    assert "rensei connect linear" in visit(made["install_url"]).text
    assert connect(team, world)["account_handle"] == "rensei"


@pytest.mark.parametrize("webhooks", [True, False], ids=["webhooks", "polling"])
def test_a_session_shows_the_work_takes_an_answer_and_stops(team, world, repo, webhooks):
    front = Connected(team, world, webhooks=webhooks)
    project_on(team, repo)
    asking = f'grep -q "Use SQLite" || {{ {verdict("blocked", "Which database?")}; }}'
    script = agent(plan=f"{asking}; echo holding; sleep 600")
    front.bind(as_repository=False, workflow=SHORT, agent_command=script)
    issue = world.file("Store it", by="eve")

    world.assign(issue, by="ada")
    run, [session] = front.run(), world.sessions_on(issue)
    front.said(issue, "This needs a person")

    assert session["status"] == "awaitingInput"
    assert [run.id in each["url"] for each in session["externalLinks"]] == [True]
    assert (world.said_on(issue)[0] == "Rensei has received this.") == webhooks

    world.reply(issue, "Use SQLite.", by="ada")
    front.said(issue, "holding")
    world.stop(issue, by="ada")
    front.said(issue, "The run was cancelled.")
    front.quiet()

    assert run.refresh().way[:2] == ["plan:blocked", "escalate:retried"]
    assert (run.status, len(front.runs()), len(world.sessions_on(issue))) == ("cancelled", 1, 1)
    assert (session["status"], world.status_of(issue)) == ("complete", "Todo")


def test_no_activity_follows_the_result_while_the_issue_is_being_closed(team, world, repo):
    front = Connected(team, world)
    project_on(team, repo)
    front.bind(as_repository=False, workflow=SHORT, agent_command=agent(plan="echo planning"))
    world.fail(lambda call: b"UpdateIssue" in call.content, times=1000)
    issue = world.file("Store it", by="ada", labels=["rensei"])
    front.said(issue, "The work is done.")
    team.stack.sql(  # As when the run was too quick for the mirror.
        "UPDATE integrations_issue SET thread_state = thread_state - 'mirrored' - 'sent_at' "
        "WHERE external_id = %s",
        [issue],
    )

    with team.inside():
        services["linear"].tend(Connection.objects.get(id=front.id))
    world.heal()

    assert [session["status"] for session in world.sessions_on(issue)] == ["complete"]
