"""The audit explorer, and the same filters in the API."""

import io
import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.utils.html import escape
from playwright.sync_api import expect

from apps.audit import selfcheck
from apps.audit import services as audit
from apps.audit.checkpoints import make_checkpoint
from apps.core.actors import SYSTEM
from apps.core.tenancy import tenant
from apps.core.unit import unit
from apps.verification import load_keys, verify_segment
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST
from tests.support.repos import Repo
from tests.support.team import Team

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def org(stack, tmp_path_factory):
    """Two runs, after more entries than one batch of an export holds."""
    team, repo = Team.in_a_new_org(stack), Repo(tmp_path_factory.mktemp("audit") / "app")
    fill(team, 1100)
    team.run(repo, workflow=ONLY_TEST, agent_command=None)
    arms = [{"harness": "native"}, {"harness": "command", "command": "true"}]
    team.post("assignments", arms=arms)
    run = team.run(repo, title=MARKUP, workflow=ONLY_IMPLEMENT, agent_command=None)
    return SimpleNamespace(team=team, run=run, browser=team.browser())


def fill(team, count):
    with team.inside(), unit():
        for _ in range(count):
            audit.append(SYSTEM, "filler.added", name=MARKUP)


def numbers_on(page):
    return [int(each) for each in re.findall(r'seq">(\d+)<', page.text)]


def found(org, **terms):
    """The page, the export and the API agree."""
    entries = org.team.get("audit/entries", limit=5000, **terms)["entries"]
    lines = org.browser.get("/audit/export", params=terms).text.splitlines()
    assert [*map(json.loads, lines)] == entries
    shown = numbers_on(org.browser.get("/audit/", params=terms))
    assert shown == [entry["seq"] for entry in reversed(entries)][:50]
    return entries


def test_each_filter_narrows_the_page_the_export_and_the_api_alike(org):
    chain, session = org.team.chain(), org.run.session("implement")["id"]
    today = datetime.fromisoformat(chain[0]["time"]).date()
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)

    def types(**terms):
        return [entry["type"] for entry in found(org, **terms)]

    assert types(type="run") == ["run.started", "run.ended"] * 2
    assert types(type="run.ended", run=org.run.id) == ["run.ended"]
    assert types(type="ru") == types(run=session) == []
    assert types(actor=f"session:{session}") == ["ruling.allowed"]
    in_order = ["routing.decided", "session.dispatched", "session.placed"]
    in_order += ["ruling.allowed", "session.ended"]
    assert types(session=session) == in_order
    assert {"ticket.filed", "run.started", *in_order} <= set(types(run=org.run.id))
    assert types(run=org.run.id).count("run.started") == 1
    assert found(org, since=today, until=tomorrow) == chain
    assert types(since=tomorrow) == types(until=today - timedelta(days=1)) == []


def test_older_pages_go_on_where_the_last_one_stopped(org):
    first = org.browser.get("/audit/", params={"type": "filler"})
    older = re.search(r'href="([^"]+)">Older', first.text)[1].replace("&amp;", "&")

    numbers = numbers_on(first) + numbers_on(org.browser.get(f"/audit/{older}"))

    assert numbers == [entry["seq"] for entry in org.team.chain("filler.added")][::-1][:100]


def test_an_export_is_streamed_and_verifies(org):
    reply = org.browser.get("/audit/export")
    keys = load_keys(json.dumps(org.team.get("audit/keys")))

    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert verify_segment(io.BytesIO(reply.content), keys).entries == len(org.team.chain())


def test_a_filter_that_makes_no_sense_is_named(org):
    terms = {"run": "nonsense", "since": "9999-99-99", "type": "\0", "before": "9" * 30}

    assert org.browser.get("/audit/", params=terms).text.count("is left out") == 3
    assert org.browser.get("/audit/export", params=terms).status_code == 400
    assert org.team.http.get("audit/entries/", params=terms).status_code == 400
    assert numbers_on(org.browser.get("/audit/", params={"run": org.run.url}))


def test_only_the_orgs_admins_may_look(org, team):
    entry = re.search(r"/audit/[0-9a-f-]{36}/", org.browser.get("/audit/").text)[0]
    member, stranger = org.team.colleague().browser(), team.browser()

    for path in ("/audit/", "/audit/verify/", "/audit/export", entry):
        assert member.get(path).status_code == 403
    assert 'id="place-audit"' not in member.get("/").text
    assert stranger.get(entry).status_code == 404
    assert stranger.get("/audit/export", params={"run": org.run.id}).text == ""


def test_a_row_opens_into_its_provenance(org, tab, device):
    session = org.run.session("implement")["id"]
    [_, dispatch, _, ruling, _] = org.team.get("audit/entries", session=session)["entries"]
    page = tab(org.team, f"/audit/?run={org.run.id}", device)

    page.button("Apply").wait_for()
    page.link("Verify").click()
    expect(page.get_by_role("status").filter(has_text="Valid.")).to_contain_text("entries hold")
    page.inspect("audit")
    page.locator("summary", has_text="ruling.allowed").last.click()

    for words in (
        "excluded no profile",
        "Model None",
        dispatch["data"]["prompt"],
        ruling["data"]["policy"],
        'permit (principal, action == Action::"shell.run", resource);',
        MARKUP,
    ):
        expect(page.locator(".provenance")).to_contain_text(words, use_inner_text=True)
    page.locator(".provenance").evaluate("part => part.scrollIntoView({block: 'center'})")
    page.inspect("audit-provenance")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("UPDATE audit_entry SET actor = 'x' WHERE seq = 6", "Entry 6 was edited"),
        ("DELETE FROM audit_entry WHERE seq = 7", "entry 7 is missing"),
        ("DELETE FROM audit_entry WHERE seq = 1", "Entry 1 is missing"),
        ("DELETE FROM audit_entry WHERE seq > 9", "The chain was cut"),
    ],
)
def test_verifying_names_what_was_done_to_the_stored_chain(team, monkeypatch, damage, said):
    browser = team.browser()
    fill(team, 15)
    monkeypatch.setattr(selfcheck, "ENTRIES_PER_STRETCH", 5)

    def in_stretches():
        with team.inside():
            progress = selfcheck.check_stretch(after=0)
            while not progress.is_over:
                assert selfcheck.checked_through(progress.cursor) == progress.through
                progress = selfcheck.check_stretch(after=progress.through)
        return progress

    with team.inside():
        assert make_checkpoint().size == in_stretches().checkpoint_size
    with team.stack.connect() as database, database.transaction():
        database.execute("ALTER TABLE audit_entry DISABLE TRIGGER USER")
        database.execute(f"{damage} AND org_id = %s", [team.me["org"]])
        database.execute("ALTER TABLE audit_entry ENABLE TRIGGER USER")

    assert said in in_stretches().fault
    with tenant(uuid4()):
        another_orgs = selfcheck.Progress(through=9, length=20).cursor
    for cursor in ("", "9", "99999999", another_orgs):
        assert said in browser.get("/audit/verify/", params={"after": cursor}).text


def test_a_denial_quotes_the_rule_as_it_stood_then(team, repo):
    rule = 'forbid (principal, action == Action::"shell.run", resource);'
    team.post("policies", text=f"// Nothing runs; really.\n{rule}")
    team.run(repo, workflow=ONLY_IMPLEMENT)
    team.post("policies", text="\nforbid (principal, action, resource);")
    browser = team.browser()

    entry = re.search(r"/audit/[0-9a-f-]{36}/", browser.get("/audit/?type=ruling.denied").text)[0]

    assert escape(rule) in browser.get(entry).text
