import csv
import io
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.usage.selectors import Line, Report
from apps.usage.sheets import csv_file
from tests.gateway.caller import add_profile, ask, assign, start
from tests.support.agents import ONLY_IMPLEMENT, action, agent, implement, workflow
from tests.support.repos import Repo
from tests.support.servers import Model
from tests.support.team import Team

FORMULA = '=HYPERLINK("https://example.test/?"&A1, "<b>Fix</b>")'
SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
TO_MERGE = workflow(implement(), action("open", "pr.open"), SIGNOFF, action("merge", "pr.merge"))


@pytest.fixture(scope="module")
def spender(stack, tmp_path_factory):
    """In `app`, two tickets cost $0.20 each and one merges. In `lab`, no price is known."""
    team, folder = Team.in_a_new_org(stack), tmp_path_factory.mktemp("usage")
    app, lab = Repo(folder / "app"), Repo(folder / "lab")
    with closing(Model()) as model:
        add_profile(team, "dear", model, input_price="100", output_price="1000")
        script = agent(develop=f"{ask()}; touch x")
        assign(team, script, "dear")
        unpriced = {"model": model.choice("vllm"), "agent_command": script}
        merged, *others = (
            start(team, app, title=FORMULA, workflow=TO_MERGE),
            start(team, app, title="Dropped", workflow=ONLY_IMPLEMENT),
            start(team, lab, workflow=ONLY_IMPLEMENT, **unpriced),
        )
        assert merged.settle().approve().settle().merge_sha
        assert [run.settle().status for run in others] == ["succeeded"] * 2
    return team


def usage(team, *columns, **query):
    return [tuple(line[name] for name in columns) for line in team.get("usage", **query)["results"]]


def table(reply):
    assert reply.headers["content-type"].startswith("text/csv"), reply.text
    return list(csv.DictReader(io.StringIO(reply.text)))


def test_usage_adds_up_by_each_grouping_and_an_unknown_cost_is_never_zero(spender):
    costs = ("cost_usd", "merged_tickets", "cost_per_merged_ticket_usd")

    assert usage(spender, "calls", "input_tokens", "priced_usd", *costs, by="org") == [
        (3, 3000, "0.400000", None, 1, None)
    ]
    assert usage(spender, "project", *costs) == [
        ("app", "0.400000", 1, "0.400000"),
        ("lab", None, 0, None),
    ]
    assert usage(spender, "provider", "model", "unpriced_tokens", by="model") == [
        ("local", "test-model", 0),
        ("vllm", "test-model", 1100),
    ]
    assert usage(spender, "ticket", "title", *costs, by="ticket", project="app") == [
        (1, FORMULA, "0.200000", 1, "0.200000"),
        (2, "Dropped", "0.200000", 0, None),
    ]


def test_usage_is_bounded_by_days(spender):
    today, day = datetime.now(UTC).date(), timedelta(days=1)

    assert usage(spender, "calls", by="org", since=today - day, until=today) == [(3,)]
    assert usage(spender, "calls", since=today + day) == []
    assert usage(spender, "calls", until=today - 2 * day) == []
    for query in ({"since": "yesterday"}, {"by": "mood"}, {"project": "\0"}):
        assert spender.http.get("usage/csv/", params=query).json()["code"] == "invalid"


def test_a_person_sees_the_usage_of_their_own_projects_only(spender):
    [lab] = [each["id"] for each in spender.all("projects") if each["slug"] == "lab"]

    assert usage(spender.colleague(project=lab, role="viewer"), "calls", by="org") == [(1,)]
    assert usage(Team.in_a_new_org(spender.stack), "calls") == []


def test_in_the_csv_a_title_stays_text_and_an_unknown_cost_says_so(spender):
    rows = table(spender.http.get("usage/csv/?by=ticket", headers={"Accept": "text/csv"}))

    assert [(row["title"], row["cost_usd"]) for row in rows] == [
        (f"'{FORMULA}", "0.200000"),
        ("Dropped", "0.200000"),
        ("Fix it", "unknown"),
    ]


def test_an_operator_reads_the_same_in_the_admin(spender):
    browser, page = spender.browser(), "/admin/usage/?by=ticket&project=app"

    shown = browser.get(page).text

    assert ("&lt;b&gt;Fix" in shown, "<b>Fix" in shown) == (True, False)
    assert f"'{FORMULA}" in [row["title"] for row in table(browser.get(f"{page}&csv=1"))]
    assert "Enter a valid date" in browser.get("/admin/usage/?since=soon").text
    assert 'href="/admin/usage/"' in browser.get("/admin/profiles/modelcall/").text
    assert "&lt;b&gt;Fix" in spender.colleague(org_role="admin").browser().get(page).text
    assert spender.colleague().browser().get(page).status_code == 403


def test_an_upgrade_counts_earlier_calls_toward_a_cap(spender):
    cap = spender.post("caps", limit_tokens=10**6)
    spender.stack.sql("DELETE FROM profiles_dailyspend WHERE org_id = %s", [spender.me["org"]])

    migration = import_module("apps.workflows.migrations.0003_daily_spend")
    spender.stack.sql(migration.ADD_UP_EARLIER_CALLS)

    assert spender.get(f"caps/{cap['id']}")["spend"] == cap["spend"]
    assert cap["spend"] == {"cost": "unknown (3,300 tokens)", "cost_usd": None, "tokens": 3300}
    assert "unknown (3,300 tokens)" in spender.browser().get("/admin/profiles/cap/").text


@given(st.text("=+-@\t\r\n ,;\"'＝1e.a", min_size=1) | st.text(min_size=1))
def test_any_text_is_one_cell_that_no_spreadsheet_would_compute(title):
    counts = ("calls", "input_tokens", "cached_tokens", "output_tokens", "unpriced_tokens")
    line = Line(title=title, priced_usd=Decimal(1), merged_tickets=0, **dict.fromkeys(counts, 0))

    text = csv_file(Report(("title", "cost_usd"), [line])).text

    _, (cell, cost) = csv.reader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC)
    assert (cell in (title, f"'{title}"), cost) == (True, 1)
    assert cell[0] == "'" or cell[0].isalpha()
