"""The lists, the fleet and the lineage, on one org whose runs have known outcomes."""

import re
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from apps.console import forest
from apps.console.pages import lists
from apps.console.templatetags.listing import span
from apps.orgs.models import User
from apps.pools.models import Pool
from apps.workflows.models import Run
from tests.gateway.caller import add_profile, ask, assign
from tests.support.agents import action, implement, verdict, workflow
from tests.support.browser import Browser
from tests.support.repos import Repo
from tests.support.servers import Model
from tests.support.swarm import WAITS_FOR_EVER, Coordinator, project_of
from tests.support.team import Team
from tests.support.waiting import eventually

SIGN_OFF = {
    "id": "signoff",
    "type": "gate",
    "gateConfig": {"gateType": "signoff"},
    "branches": {"rejected": "again"},
}
AGAIN = {
    "id": "again",
    "type": "loop",
    "config": {"maxRetries": 1},
    "branches": {"again": "implement"},
}
PAGES = ("/", "/sessions/", "/fleet/", "/fleet/lineage/")


def to_a_merge():
    steps = [implement(), action("open", "pr.open"), SIGN_OFF, action("merge", "pr.merge")]
    return workflow(*steps, aside=[AGAIN])


def words_of(page):
    return " ".join(re.sub("<[^>]*>", " ", page.text).split())


def client_of(team):
    client = Client(SERVER_NAME="127.0.0.1")
    client.force_login(User.objects.get(username=team.me["username"]))
    return client


def query_counts(team):
    client, counts = client_of(team), {}
    for path in PAGES:
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        counts[path] = len(queries)
    return counts


@pytest.fixture(scope="module")
def org(stack, tmp_path_factory):
    """Each agent of `shop` makes one call, which costs $0.20."""
    team, folder = Team.in_a_new_org(stack), tmp_path_factory.mktemp("fleet")
    shop, site = Repo(folder / "shop"), Repo(folder / "site")

    def start(title):
        return team.run_until_signoff(shop, title=title, agent_command=None, workflow=to_a_merge())

    with closing(Model()) as model:
        add_profile(team, "dear", model, input_price="100", output_price="1000")
        assign(team, f"{ask()}; echo fixed >> fix.txt; {verdict('passed')}", "dear")
        clean = start("Round prices to the cent").approve().settle()
        queries_at_first = query_counts(team)
        reworked = start("Keep the basket after signing in").reject("Again.").settle()
        reworked.approve().settle()
        start("Drop the old checkout").cancel()
        waiting = start("Show <b>tax</b> on each line of an invoice, in the buyer's own currency")
    once = workflow(action("test", "repo.test", rerun=False))
    failed = team.run(site, title="Check the links", test_command="false", workflow=once)
    lead = Coordinator(team, project_of(team, site))
    child = lead.dispatch("helper", WAITS_FOR_EVER)["session_id"]
    lead.until("helper", "running")
    yield SimpleNamespace(**locals())
    lead.cancel_session(session_id="helper")


def test_the_figures_are_those_of_the_runs(org):
    with org.team.inside():
        Pool.objects.create(name="local", provider="bubblewrap", is_share=True, capacity=3)
        merged = Run.objects.filter(id__in=[org.clean.id, org.reworked.id])
        mean = sum((run.ended_at - run.created_at for run in merged), timedelta()) / 2
    browser = org.team.browser()

    everything = words_of(browser.get("/fleet/"))
    shop = words_of(browser.get("/fleet/?project=shop&period=24h"))

    assert "Live runs 1 Running 0 Waiting 1 Escalated 0 Paused 0" in everything
    assert "Pool use 1 running local 1 of 3, 0 queued" in everything
    assert "Throughput 2 merged" in everything
    assert f"Time to merge {span(mean.total_seconds())} " in everything
    assert "First-pass rate 33%" in everything  # The cancelled run had no setback.
    assert "Cost per merged ticket $0.40" in everything  # It was paid for, though.
    assert "First-pass rate 50%" in shop
    assert "Pool use 0 running" in shop


def test_a_period_leaves_out_what_ended_before_it(org, monkeypatch):
    client = client_of(org.team)
    later = timezone.now() + timedelta(days=8)
    monkeypatch.setattr(timezone, "now", lambda: later)

    assert "Throughput 0 merged" in words_of(client.get("/fleet/?period=7d"))
    assert "Throughput 2 merged" in words_of(client.get("/fleet/?period=30d"))
    lineage = words_of(client.get("/fleet/lineage/?period=7d"))
    assert ("helper" in lineage, "Round prices" in lineage) == (True, False)


def test_a_person_sees_only_their_own_projects_and_org(org):
    viewer = org.team.colleague(project=org.failed.project, role="viewer").browser()
    stranger = Team.in_a_new_org(org.stack).browser()

    assert "Check the links" in viewer.get("/sessions/").text
    assert "First-pass rate 0%" in words_of(viewer.get("/fleet/"))
    for browser in (viewer, stranger):
        assert "Throughput 0 merged" in words_of(browser.get("/fleet/?project=shop"))
        assert "Pool use 0 running" in words_of(browser.get("/fleet/"))
        for path in PAGES:
            assert not re.search("Round prices|helper|shop", browser.get(path).text)


def test_more_rows_take_no_more_queries(org):
    assert query_counts(org.team) == org.queries_at_first


def test_the_lists_filter_and_search(org):
    browser = org.team.browser()

    def ids_at(path):
        return re.findall('id="(?:run|session)-([^"]*)"', browser.get(path).text)

    assert ids_at("/?q=BASKET+keep") == ids_at("/?q=%232") == [org.reworked.id]
    assert ids_at(f"/?q={org.clean.id[:8]}") == [org.clean.id]
    assert ids_at("/?project=site&show=ended") == [org.failed.id]
    assert ids_at("/sessions/?show=live") == ids_at(f"/sessions/?q={org.child}") == [org.child]
    assert ids_at("/sessions/?show=fell-short") == [org.failed.session()["id"]]
    assert ids_at("/sessions/?q=basket") == [s["id"] for s in reversed(org.reworked.sessions())]
    assert "No session matches" in browser.get("/sessions/?harness=codex").text
    assert browser.get("/?q=%00&before=x&show=y&project=z").text.count("is left out") == 4
    sessions = browser.get("/sessions/").text
    assert f'href="/sessions/{org.child}/watch/"' in sessions
    assert f'href="/sessions/{org.failed.session()["id"]}/"' in sessions


def test_older_pages_hold_each_row_once(org, monkeypatch):
    client = client_of(org.team)
    rows = re.compile('id="session-([^"]*)"')
    everything, seen, query = rows.findall(client.get("/sessions/").text), [], [""]
    monkeypatch.setattr(lists, "ROWS_PER_PAGE", 3)

    while query:
        page = client.get(f"/sessions/{query[0]}").text
        seen += rows.findall(page)
        query = re.findall('href="([^"]*)">Older', page)

    assert (seen, len(seen)) == (everything, 7)


def test_a_large_tree_is_cut_short_and_says_so(org, monkeypatch):
    monkeypatch.setattr(forest, "MAX_AGENTS_IN_A_TREE", 1)

    lineage = words_of(client_of(org.team).get("/fleet/lineage/?show=children"))

    assert "And 1 more agent." in lineage
    assert not re.search("helper|Round prices", lineage)


def test_a_list_that_has_not_changed_is_not_sent_again(org):
    browser = org.team.browser()

    def is_unchanged():  # A row's age may turn between the two requests.
        [poll] = re.findall('hx-get="([^"]*)"', browser.get("/").text)
        return browser.get(poll, headers={"HX-Request": "true"}).status_code == 204

    eventually(is_unchanged)


def test_a_list_left_open_after_signing_out_reloads(org):
    poll = Browser(org.stack.url).get("/?version=old", headers={"HX-Request": "true"})

    assert (poll.headers["HX-Refresh"], poll.text) == ("true", "")


def test_a_person_looks_over_the_fleet(org, tab, device):
    page = tab(org.team, "/", device)
    expect(page.link("Show <b>tax</b>")).to_contain_text("waiting")
    page.inspect("runs")

    page.link("Sessions").click()
    expect(page.link("helper")).to_be_visible()
    page.inspect("sessions")
    page.keyboard.press("/")
    page.keyboard.type("links\n")
    expect(page.locator("a.row")).to_have_count(1)

    page.link("Fleet").click()
    expect(page.get_by_role("img", name="Throughput by day")).to_be_visible()
    page.inspect("fleet")
    page.get_by_label("Project").select_option("shop")
    expect(page.get_by_role("region", name="First-pass rate")).to_contain_text("50%")

    page.goto("/fleet/lineage/")
    expect(page.locator("li", has_text="laptop").locator("li")).to_contain_text("helper")
    page.inspect("lineage")
