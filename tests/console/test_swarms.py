import re

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.orgs.models import User
from tests.gateway.caller import add_profile, ask, assign, start
from tests.support.agents import implement, verdict, workflow
from tests.support.swarm import WAITS_FOR_EVER, Coordinator, project_of, script
from tests.support.team import Team
from tests.support.waiting import eventually

MARKUP = "<script>alert(1)</script>"


def words_of(page):
    return " ".join(re.sub("<[^>]*>", " ", page.text).split())


def queries_for(team, path):
    client = Client(SERVER_NAME="127.0.0.1")
    client.force_login(User.objects.get(username=team.me["username"]))
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return len(queries)


def test_a_runs_page_shows_its_agents_and_their_messages_as_they_come(team, repo, model, latch):
    asks_twice = f"{ask()}; {ask()}; {verdict('passed', MARKUP)}"
    parent = script(f"""
        tool("dispatch_child", goal="Look.", name="first", command={asks_twice!r})
        ended("first")
        os.system({latch.hold()!r})
        tool("dispatch_child", goal="Wait.", name="stuck", command={WAITS_FOR_EVER!r})
        tool("a2a_send_message", to="stuck", text="Are you there?")
        ended("stuck")
    """)
    add_profile(team, "dear", model, input_price="100", output_price="1000")
    assign(team, parent, "dear")
    steps = workflow(implement(stallSeconds=1))
    run = start(team, repo, workflow=steps, toolchain=latch.toolchain).until_held("implement")
    browser, path, tag = team.browser(), f"/runs/{run.id}/", run.id[:8]
    version, queries = browser.get(f"{path}version").text, queries_for(team, path)

    latch.release()
    eventually(lambda: f"stuck.{tag} needs attention" in browser.get(path).text)

    page = browser.get(path)
    assert browser.get(f"{path}version").text != version
    assert queries_for(team, path) == queries
    assert re.search(
        rf"first.{tag} passed implementer@\d+ in command on test-model Cost \$0.40", words_of(page)
    )
    assert f"implement.{tag} to first.{tag} goal live" in words_of(page)
    assert f"implement.{tag} to stuck.{tag} message durable" in words_of(page)
    assert (MARKUP in page.text, "&lt;script&gt;" in page.text) == (False, True)

    first = run.refresh().children[0]["session"]
    child = browser.get(f"/sessions/{first}/").text
    assert f"/sessions/{first}/" in page.text
    for link in (path, f"/sessions/{run.session()['id']}/", f"/sessions/{first}/mail/"):
        assert f'href="{link}"' in child
    mail = browser.get(f"/sessions/{first}/mail/").text
    assert [text in mail for text in ("Look.", "&lt;script&gt;", "Wait.")] == [True, True, False]
    run.cancel()


def test_an_outside_coordinators_child_has_a_page_that_only_its_project_sees(team, repo):
    lead = Coordinator(team, project_of(team, repo))
    path = f"/sessions/{lead.dispatch('helper', verdict('passed'))['session_id']}/"
    browser = team.browser()

    assert f"Child of {lead.handle}, an outside coordinator" in words_of(browser.get(path))
    assert "Do your part." in browser.get(f"{path}mail/").text
    for stranger in (team.colleague(), Team.in_a_new_org(team.stack)):
        assert stranger.browser().get(f"{path}mail/").status_code == 404
