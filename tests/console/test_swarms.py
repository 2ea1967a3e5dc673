import html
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


def test_the_swarm_view_shows_the_agents_and_their_messages_as_they_come(team, repo, model, latch):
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
    browser, path = team.browser(), f"/runs/{run.id}/swarm/"
    poll = html.unescape(re.search('hx-get="([^"]*)"', browser.get(path).text)[1])
    queries = queries_for(team, path)

    latch.release()
    eventually(lambda: "stuck running needs attention" in words_of(browser.get(path)))

    page = browser.get(path + poll, headers={"HX-Request": "true"})
    assert queries_for(team, path) == queries
    assert "first passed command test-model $0.40" in words_of(page)
    assert "implement to first Look. goal live" in words_of(page)
    assert "implement to stuck Are you there? message durable" in words_of(page)
    assert (MARKUP in page.text, "&lt;script&gt;" in page.text) == (False, True)
    assert f"stuck.{run.id[:8]} needs attention" in browser.get(run.url).text

    first = run.refresh().children[0]["session"]
    child = browser.get(f"/sessions/{first}/").text
    assert f"/sessions/{first}/" in page.text
    for link in (
        f"/runs/{run.id}/",
        f"/sessions/{run.session()['id']}/",
        f"/sessions/{first}/mail/",
    ):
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
