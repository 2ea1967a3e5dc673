"""The console's pages in an org with 100,000 sessions, beside the same pages when it had 400.

Two real runs are copied by SQL, with their tickets, steps, agents and sessions: one that merged,
and one that waits for its sign-off. Each page is timed over HTTP, from request to last byte.
"""

import json
import statistics
import sys
import time
from typing import Any

import httpx
import psycopg

from benchmarks.stack import Stack, running
from rensei.cli.client import Api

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

OF_THE_RUN = "(SELECT {} FROM workflows_run WHERE id = %(run)s)"
OF_ITS_STEPS = "(SELECT id FROM workflows_step WHERE run_id = %(run)s)"
ONE_IN_FIVE_FAILS = "CASE WHEN n %% 5 = 0 AND t.{0} = 'passed' THEN 'failed' ELSE t.{0} END"
TITLE = "t.title || ' number ' || n"
REFERENCES = [
    *("id", "origin", "ticket_id", "budget_id", "pull_request_id"),
    *("run_id", "step_id", "session_id"),
]
# For each table: the rows that belong to a run, and what a copy needs in order to differ.
TABLES = {
    "tickets_ticket": (f"id = {OF_THE_RUN.format('ticket_id')}", {"number": "n + 10"}),
    "profiles_budget": (
        f"id = {OF_THE_RUN.format('budget_id')}",
        {"spent_usd": "n %% 9 / 4.0"},
    ),
    "repos_pullrequest": (f"id = {OF_THE_RUN.format('pull_request_id')}", {"branch": "n::text"}),
    "workflows_run": ("id = %(run)s", {"title": TITLE}),
    "workflows_step": (
        "run_id = %(run)s",
        {"outcome": ONE_IN_FIVE_FAILS.format("outcome")},
    ),
    "workflows_gate": (f"step_id IN {OF_ITS_STEPS}", {}),
    "agent_sessions_session": (
        f"origin IN {OF_ITS_STEPS}",
        {"routing_id": "NULL", "state": ONE_IN_FIVE_FAILS.format("state")},
    ),
    "swarm_agent": (f"id IN {OF_ITS_STEPS}", {"handle": "t.handle || n"}),
}


def value_of(column: str, changes: dict[str, str]) -> str:
    """In the copy numbered `n` of the row `t`."""
    if column in changes:
        return changes[column]
    if column in REFERENCES:
        return f"md5(t.{column}::text || n)::uuid"
    if column == "project_id":
        return f"(%(projects)s::uuid[])[1 + n / 7 %% {PROJECTS}]"
    if column.endswith("_at"):
        return f"t.{column} - n * interval '{DAYS} days' / {LARGE}"
    return f't."{column}"'


def copy(db: psycopg.Connection[Any], run: str, numbers: range, projects: list[str]) -> None:
    given = {"run": run, "first": numbers[0], "last": numbers[-1], "projects": projects}
    for table, (belongs, changes) in TABLES.items():
        columns = db.execute(f"SELECT * FROM {table} LIMIT 0").description or []
        values = ", ".join(value_of(column.name, changes) for column in columns)
        db.execute(
            f"INSERT INTO {table} SELECT {values} FROM (SELECT * FROM {table} WHERE {belongs}) t, "
            "generate_series(%(first)s::int, %(last)s::int) n ORDER BY n DESC",
            given,
        )
        db.execute(f"VACUUM ANALYZE {table}")  # The next table's references are checked in it.


def real_run(stack: Stack) -> str:
    flags = ["--repo", str(stack.repository()), "--test", "true", "--agent-command", AGENT]
    return str(json.loads(stack.rensei("run", "Fix it", *flags, "--json"))["id"])


def median_ms(browser: httpx.Client, path: str) -> float:
    times = []
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        browser.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return round(statistics.median(times[1:]), 1)


def time_pages(browser: httpx.Client, db: psycopg.Connection[Any]) -> dict[str, float]:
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
    api, state = Api.of(stack.home), stack.home.state()
    merged, waiting = real_run(stack), real_run(stack)
    stack.rensei("approve", merged, "--wait")
    slugs = [f"project-{number}" for number in range(PROJECTS)]
    projects = [api.post("projects", name=slug, slug=slug)["id"] for slug in slugs]
    with (
        psycopg.connect(state["settings"]["DATABASE_URL"], autocommit=True) as db,
        httpx.Client(base_url=state["url"], trust_env=False, timeout=60) as browser,
    ):
        browser.get(api.post("sign-in-links")["url"])
        copy(db, waiting, range(WAITING), projects)
        copy(db, merged, range(WAITING, SMALL - 2), projects)
        small = time_pages(browser, db)
        copy(db, merged, range(SMALL, LARGE), projects)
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
