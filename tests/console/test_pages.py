from tests.support.agents import ONLY_TEST, agent, verdict
from tests.support.browser import Browser

MARKUP = "<script>alert(1)</script>"


def test_a_person_reviews_requests_changes_and_approves_from_the_run_page(team, repo):
    script = agent(develop='echo "line $RENSEI_ATTEMPT" >> fix.txt')
    run = team.run_until_signoff(repo, agent_command=script, test_command="echo $((6 * 7)) passed")
    browser, decide, first = team.browser(), f"/runs/{run.id}/decide", run.head_sha

    assert f"/runs/{run.id}/" in browser.get("/?show=needs-you").text
    assert f"/runs/{run.id}/" not in browser.get("/?show=running").text
    page = browser.get(run.url).text
    for shown in (
        "implement",
        "<td>+<td>line 1",
        "42 passed",
        "$0.00",
        "Approve",
        "Request changes",
    ):
        assert shown in page

    assert "Say what must change" in browser.submit(decide, decision="reject", note=" ").text
    browser.submit(decide, decision="reject", note="Once more.")
    assert run.settle().head_sha != first

    stale = browser.submit(decide, decision="approve", commit=first)
    assert (stale.status_code, run.refresh().status) == (409, "waiting")
    assert "The commit has changed" in stale.text

    browser.submit(decide, decision="approve", commit=run.head_sha)
    assert run.settle().merge_sha[:12] in browser.get(run.url).text
    assert repo.read("fix.txt") == "line 1\nline 2"


def test_what_people_and_agents_write_stays_text(team, repo):
    script = agent(develop=f"echo '{MARKUP}' | tee '<b>.txt'; {verdict('passed', MARKUP)}")
    order = {"title": MARKUP, "body": MARKUP, "test_command": f"echo '{MARKUP}'"}
    run = team.run_until_signoff(repo, agent_command=script, **order)
    browser = team.browser()

    for path in ("/", run.url, f"/sessions/{run.session('implement')['id']}/"):
        page = browser.get(path)
        assert "&lt;script&gt;" in page.text
        assert MARKUP not in page.text
        assert "<b>" not in page.text
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_a_viewer_gets_no_buttons_and_a_forged_form_does_nothing(team, repo, latch):
    order = {"test_command": latch.hold(), "toolchain": latch.toolchain, "workflow": ONLY_TEST}
    run = team.start(repo, **order)
    viewer = team.colleague(project=run.project, role="viewer").browser()
    decide = f"/runs/{run.id}/decide"

    assert "Cancel the run" not in viewer.get(run.url).text
    assert viewer.submit(decide, decision="cancel").status_code == 403
    assert team.browser().post(decide, data={"decision": "cancel"}).status_code == 403
    assert run.refresh().status == "running"

    team.browser().submit(decide, decision="cancel")
    assert run.refresh().status == "cancelled"


def test_a_sign_in_link_works_once_and_leads_nowhere_else(team):
    link = team.cli("login").stdout.strip()
    first, second = Browser(team.stack.url), Browser(team.stack.url)

    assert first.get(f"{link}?next=//elsewhere.test/").url == f"{team.stack.url}/"
    assert "used or too old" in second.get(link).text
    assert first.submit("/sign-out/").url.path == first.get("/").url.path == "/sign-in/"
