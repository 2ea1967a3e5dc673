"""The console's pages in an org with 100,000 sessions, beside the same pages when it had 400.

Two real runs are copied by SQL, with their tickets, steps, agents and sessions: one that merged,
and one that waits for its sign-off. Each page is timed over HTTP, from request to last byte.
"""

import json
import statistics
import sys
import time

import httpx

from benchmarks import copies
from benchmarks.stack import Stack, running

SMALL, LARGE = 100, 25_000
WAITING = 60
PROJECTS = 5
DAYS = 90
ROUNDS = 9
TARGET_MS = 200

AGENT = """
if [ "$RENSEI_WORK_TYPE" = development ]; then echo fixed >> fix.txt; fi
echo '{"verdict": "passed", "summary": "Done."}' > "$RENSEI_RESULT"
"""
LISTS = [
    "/",
    "/?show=needs-you",
    "/?show=ended&project=project-1",
    "/?q=nothing+has+this+title",
    "/?before={old_run}",
    "/sessions/",
    "/sessions/?show=live",
    "/sessions/?show=fell-short&project=project-1",
    "/sessions/?harness=codex",
    "/sessions/?q=fix",
    "/sessions/?q=number+77",
    "/sessions/?q=nothing+has+this+title",
    "/sessions/?before={old_session}",
    "/inbox/",
    "/fleet/lineage/",
    "/fleet/lineage/?show=children",
]
CHARTS = ["/fleet/?period=24h", "/fleet/", "/fleet/?period=90d"]

TABLES = [
    *("tickets_ticket", "profiles_budget", "repos_pullrequest", "workflows_run"),
    *("workflows_step", "workflows_gate", "agent_sessions_session", "swarm_agent"),
]
ONE_IN_FIVE_FAILS = "CASE WHEN n %% 5 = 0 AND t.{0} = 'passed' THEN 'failed' ELSE t.{0} END"
CHANGES = {
    "*_at": f"n * interval '{DAYS} days' / {LARGE}",
    "profiles_budget.spent_usd": "n %% 9 / 4.0",
    "workflows_run.title": "t.title || ' number ' || n",
    "workflows_step.outcome": ONE_IN_FIVE_FAILS.format("outcome"),
    "agent_sessions_session.state": ONE_IN_FIVE_FAILS.format("state"),
    "agent_sessions_session.routing_id": "NULL",
}


def real_run(stack: Stack, *, merged: bool) -> copies.Rows:
    flags = ["--repo", str(stack.repository()), "--test", "true", "--agent-command", AGENT]
    with copies.rows_made(stack.database) as rows:
        run = json.loads(stack.rensei("run", "Fix it", *flags, "--json"))["id"]
        if merged:
            stack.rensei("approve", run, "--wait")
    return {table: rows[table] for table in TABLES}


def median_ms(browser: httpx.Client, path: str) -> float:
    times = []
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        browser.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return round(statistics.median(times[1:]), 1)


def time_pages(browser: httpx.Client, db: copies.Database) -> dict[str, float]:
    [(sessions,)] = db.execute("SELECT count(*) FROM agent_sessions_session")
    print(f"Timing the pages at {sessions:,} sessions.")
    near_the_end = "SELECT id FROM {} ORDER BY created_at OFFSET 60 LIMIT 1"
    [(run,)] = db.execute(near_the_end.format("workflows_run"))
    [(session,)] = db.execute(near_the_end.format("agent_sessions_session"))
    return {
        path: median_ms(browser, path.format(old_run=run, old_session=session))
        for path in [*LISTS, *CHARTS]
    }


def measure(stack: Stack) -> tuple[dict[str, float], dict[str, float]]:
    api, db = stack.api, stack.database
    merged, waiting = real_run(stack, merged=True), real_run(stack, merged=False)
    slugs = [f"project-{number}" for number in range(PROJECTS)]
    projects = ",".join(api.post("projects", name=slug, slug=slug)["id"] for slug in slugs)
    changes = CHANGES | {"project_id": f"('{{{projects}}}'::uuid[])[1 + n / 7 %% {PROJECTS}]"}
    with httpx.Client(base_url=api.url, trust_env=False, timeout=60) as browser:
        browser.get(api.post("sign-in-links")["url"])
        copies.copy(db, waiting, range(WAITING), changes=changes)
        copies.copy(db, merged, range(WAITING, SMALL - 2), changes=changes)
        small = time_pages(browser, db)
        copies.copy(db, merged, range(SMALL, LARGE), changes=changes)
        return time_pages(browser, db), small


def main() -> int:
    with running() as stack:
        large, small = measure(stack)
    for path in large:
        print(f"{path:48} {large[path]:7.1f} ms, from {small[path]:5.1f} ms")
    ours, baseline = (max(times[path] for path in LISTS) for times in (large, small))
    met = ours <= TARGET_MS
    print(
        json.dumps({"name": "pages", "ours": ours, "baseline": baseline, "unit": "ms", "met": met})
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
