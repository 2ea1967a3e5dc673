"""Consecutive quick steps a second, beside DBOS on the same PostgreSQL, and a long run's cost.

On both sides a step adds one to what the step before gave, and is committed before the next.
Ours is an ordinary run on the stack's worker, timed by its steps' own records.
"""

import json
import statistics
import sys
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from dbos import DBOS

from benchmarks.stack import running
from rensei.cli.client import Api

ROUNDS = 7
SHORT, LONG = 100, 1000
TARGET_SHARE_OF_DBOS = 0.5
TARGET_GROWTH = 1.25


def counting(steps: int) -> str:
    """Passes of 99 sums and a loop."""
    names = [f"add{number}" for number in range(SHORT - 1)]
    first = f"has(nodes.{names[-1]}) ? nodes.{names[-1]}.output.n + 1 : 1"
    sums = [first, *(f"nodes.{name}.output.n + 1" for name in names[:-1])]
    adding = [
        {
            "id": name,
            "type": "action",
            "config": {"action": "data.set", "values": {"n": f"{{{{ {expression} }}}}"}},
            "next": following,
        }
        for (name, following), expression in zip(pairwise([*names, "more"]), sums, strict=True)
    ]
    start = {"id": "start", "type": "trigger", "config": {"triggerId": "go"}, "next": names[0]}
    loop = {
        "id": "more",
        "type": "loop",
        "config": {"maxRetries": steps // SHORT - 1},
        "branches": {"again": names[0], "exhausted": "end"},
    }
    return json.dumps(
        {
            "apiVersion": "workflow/v1",
            "kind": "WorkflowDefinition",
            "metadata": {"name": "counting"},
            "triggers": [{"id": "go", "kind": "manual"}],
            "spec": {"steps": [start, *adding, loop]},
        }
    )


def ours(api: Api, database: psycopg.Connection, repo: Path, steps: int) -> float:
    """Milliseconds a step."""
    order = {"title": "Count", "repository": str(repo), "workflow": counting(steps)}
    run_id = api.post("runs", **order)["id"]
    live = "SELECT FROM workflows_run WHERE id = %s AND ended_at IS NULL"
    while database.execute(live, [run_id]).rowcount:
        time.sleep(0.2)
    taken = api.get(f"runs/{run_id}")["steps"][1:]
    if len(taken) != steps or taken[-2]["output"] != {"n": steps - steps // SHORT}:
        raise SystemExit(f"The run did not count to the end: {taken[-2:]}")
    began, ended = taken[0]["started_at"], taken[-1]["ended_at"]
    seconds = (datetime.fromisoformat(ended) - datetime.fromisoformat(began)).total_seconds()
    return 1000 * seconds / steps


@DBOS.step()
def add_one(number: int) -> int:
    return number + 1


@DBOS.workflow()
def in_dbos(steps: int) -> float:
    began, number = time.perf_counter(), 0
    while number < steps:
        number = add_one(number)
    return 1000 * (time.perf_counter() - began) / steps


def for_dbos(url: str) -> str:
    """SQLAlchemy takes a socket's folder only as a parameter."""
    parts = urlsplit(url)
    user, _, place = parts.netloc.rpartition("@")
    host, _, port = place.partition(":")
    return f"postgresql://{user}@{parts.path}?host={host}&port={port or 5432}"


def measure(api: Api, url: str, repo: Path) -> list[float]:
    rounds = []
    with psycopg.connect(url, autocommit=True) as database:
        for number in range(ROUNDS + 1):
            short, long = (ours(api, database, repo, steps) for steps in (SHORT, LONG))
            baseline = in_dbos(LONG)
            print(f"ms a step: {short:.2f} of {SHORT}, {long:.2f} of {LONG}, DBOS {baseline:.2f}")
            if number:  # The first compiles, and warms both up.
                rounds.append((short, long, baseline))
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def main() -> int:
    with running() as stack:
        url = stack.home.state()["settings"]["DATABASE_URL"]
        DBOS(
            config={"name": "baseline", "system_database_url": for_dbos(url), "log_level": "ERROR"}
        )
        DBOS.launch()
        try:
            short, long, baseline = measure(Api.of(stack.home), url, stack.repository())
        finally:
            DBOS.destroy()
    share, growth = baseline / long, long / short
    print(f"{share:.2f} of DBOS's rate. A step of {LONG} costs {growth:.2f} times one of {SHORT}.")
    met = share >= TARGET_SHARE_OF_DBOS and growth <= TARGET_GROWTH
    figures = {"ours": round(1000 / long), "baseline": round(1000 / baseline), "unit": "steps/s"}
    print(json.dumps({"name": "engine", **figures, "growth": round(growth, 2), "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
