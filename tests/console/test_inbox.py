from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from apps.orgs.models import User
from tests.support.agents import ESCALATE, action, agent, implement, verdict, workflow
from tests.support.chromium import DEVICES

SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
TICKET = "With 25 results we show **2** pages.\n\n- Count the partial page\n- Keep `page_count`"
WRITES_CODE = '''cat > paging.py <<END
def page_count(total, per_page):
    """How many pages it takes to show that many results, when the last page may be partial."""
    return (total + per_page - 1) // per_page  # Attempt $RENSEI_ATTEMPT.
END'''
EVERY_STAGE = agent(
    plan=verdict("passed", "1. Round up in `page_count`.\n2. Test 25 by 10."),
    develop=f"{WRITES_CODE}\n{verdict('passed', 'It rounds up now.')}",
    review=verdict("passed", "Right for full and *partial* pages."),
)
WITH_A_WAY_BACK = """
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: short}
triggers: [{id: by_hand, kind: manual}]
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: by_hand}, next: [work]}
    - {id: work, type: action, config: {action: agent.invoke, card: implementer}, next: [ask]}
    - {id: ask, type: gate, gateConfig: {gateType: signoff}, branches: {rejected: retry}}
    - {id: retry, type: loop, config: {maxRetries: 1}, branches: {again: work}}
"""


def queries_for(team, path):
    client = Client(SERVER_NAME="127.0.0.1")
    client.force_login(User.objects.get(username=team.me["username"]))
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return len(queries)


def test_a_person_signs_off_from_the_inbox_on_each_device(team, repo, tab):
    steps = workflow(
        action("plan", "agent.invoke", card="planner"),
        implement(),
        action("test", "repo.test"),
        action("review", "agent.invoke", card="reviewer"),
        *[SIGNOFF | {"id": f"on_{device}"} for device in DEVICES],
    )
    order = {"title": "The last page goes missing", "body": TICKET, "workflow": steps}
    run = team.start(repo, agent_command=EVERY_STAGE, test_command="echo 42 passed", **order)

    for device in DEVICES:
        page = tab(team, "/inbox/", device)
        expect(page.link("Inbox 1")).to_be_visible()
        page.inspect("inbox")
        page.link("The last page goes missing Sign-off").click()

        for selector, text in {
            ".prose strong": "2",
            ".prose ol code": "page_count",
            ".prose em": "partial",
            ".tail": "42 passed",
            ".glance": "Run waiting Tests passed Review passed Cost $0.00",
            ".diff .added .name": "page_count",
        }.items():
            expect(page.locator(selector)).to_have_text(text, use_inner_text=True)
        for button in ("Approve", "Request changes"):
            expect(page.button(button)).to_be_in_viewport(ratio=1)
        page.inspect("sign-off")
        page.locator(".diff").scroll_into_view_if_needed()
        page.inspect("diff")
        with page.expect_navigation():
            page.button("Approve").click()
        assert f"on_{device}:approved" in run.settle().way

    expect(page.locator(".glance")).to_contain_text("succeeded")
    expect(page.button("Approve")).to_have_count(0)
    page.link("Inbox").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    page.inspect("inbox-empty")


def test_a_page_says_when_its_commit_has_changed_and_keeps_what_was_typed(team, repo, tab):
    run = team.start(repo, agent_command=EVERY_STAGE, workflow=WITH_A_WAY_BACK)
    page = tab(team, run.url.removeprefix(team.stack.url), "iphone")
    expect(page.locator(".diff")).to_contain_text("Attempt 1.")
    expect(page.button("Approve")).to_be_enabled()
    page.get_by_label("A note for the agents").fill("Half a thought")
    page.locator(".stages summary").first.click()
    first = run.refresh().head_sha

    second = run.reject("A colleague wants another go.").settle().head_sha

    expect(page.get_by_role("status")).to_contain_text(
        f"The commit has changed from {first[:12]} to {second[:12]}."
    )
    expect(page.button("Approve")).to_be_disabled()
    expect(page.locator(".diff")).to_contain_text("Attempt 1.")
    expect(page.locator(".stages details[open]")).to_have_count(1)
    page.inspect("changed")

    page.link("Review the new commit").click()

    expect(page.locator(".diff")).to_contain_text("Attempt 2.")
    expect(page.get_by_label("A note for the agents")).to_have_value("Half a thought")
    with page.expect_navigation():
        page.button("Approve").click()
    assert run.settle().status == "succeeded"


def test_the_inbox_holds_what_i_may_decide_with_the_longest_wait_first(team, repo, tab):
    stuck = workflow(action("test", "repo.test", branches={"failed": "escalate"}), ESCALATE)
    first = team.run(repo, title="Stuck", workflow=stuck, test_command="false")
    queries, page = queries_for(team, "/inbox/"), tab(team, "/inbox/")
    titles = page.locator("a.row .title > :first-child")
    team.run(repo, title="Ready", workflow=workflow(SIGNOFF))

    expect(titles).to_have_text(["Stuck", "Ready"])
    page.inspect("inbox-both")
    assert queries_for(team, "/inbox/") == queries
    for role, sees in {"member": True, "viewer": False, None: False}.items():
        inbox = team.colleague(project=first.project, role=role).browser().get("/inbox/").text
        assert ("Stuck" in inbox, 'class="count">2<' in inbox) == (sees, sees)

    page.link("Escalation").click()
    page.inspect("escalation")
    with page.expect_navigation():
        page.button("Retry").click()
    assert first.settle().status == "escalated"
    page.link("Inbox").click()
    expect(titles).to_have_text(["Ready", "Stuck"])
