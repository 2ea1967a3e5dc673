"""What a session costs: to start on a large repository, with a long history, and fifty at once."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from apps.runner.harnesses import DRIVEN, HARNESSES
from apps.runner.protocol import Wire
from benchmarks import copies, models
from benchmarks.stack import ONE_AGENT, Stack, running, timed, until
from rensei.harnesses.dialects import DIALECTS
from rensei.home import harness_folder

FILES, ROUNDS, HARNESS_ROUNDS = 10_000, 7, 3
TICKETS_OF_HISTORY = 1000
RUNNERS, STREAM_SECONDS = 50, 15
TARGET_RATIO, TARGET_NATIVE_SECONDS, TARGET_HISTORY_RATIO, TARGET_MB = 2, 5, 1.2, 64

PASSES = """echo '{"verdict": "passed", "summary": "Done."}' > "$RENSEI_RESULT" """
FIXES = f'[ "$RENSEI_WORK_TYPE" != development ] || echo fixed >> fix.txt; {PASSES}'
STREAMS = "while :; do seq 20; sleep 0.5; done"

_FIRST_EVENT = """
SELECT extract(epoch FROM min(activity.created_at) - session.created_at)
FROM workflows_step step
JOIN agent_sessions_session session ON session.origin = step.id
JOIN agent_sessions_activity activity ON activity.session_id = session.id
WHERE step.run_id = %s GROUP BY session.id
"""
_ON_DISK = "SELECT 1 FROM pools_workarea WHERE removed_at IS NULL AND save_after IS NULL"


def seconds_to_first_event(stack: Stack, repo: Path, **agent: Any) -> float:
    """By the database's own records. The machine is left quiet for whatever is timed next."""
    run = stack.start(repo, workflow=ONE_AGENT, **agent)
    time.sleep(1)
    [(seconds,)] = until(lambda: stack.sql(_FIRST_EVENT, run), pause=0.5)
    if stack.api.get(f"runs/{run}")["status"] == "running":
        stack.api.post(f"runs/{run}/cancel")
    until(lambda: not stack.sql(_ON_DISK), pause=0.5)
    return float(seconds)


def bare_seconds(stack: Stack, repo: Path) -> float:
    tree = str(Path(tempfile.mkdtemp(dir=stack.folder), "tree"))
    seconds = timed(lambda: stack.call("git", "worktree", "add", "-q", "--detach", tree, cwd=repo))
    stack.call("git", "worktree", "remove", tree, cwd=repo)
    return seconds


def starts(stack: Stack) -> dict[str, float]:
    repo = stack.repository(files=FILES)
    stack.call("git", "gc", "--quiet", cwd=repo)  # As a clone would be, and as our mirror is.
    command = {"agent_command": "echo started; sleep 600"}
    rounds = [
        (seconds_to_first_event(stack, repo, **command), bare_seconds(stack, repo))
        for _ in range(ROUNDS + 1)
    ]
    ours, bare = map(statistics.median, zip(*rounds[1:], strict=True))
    found = {"bare": bare, "command": ours}
    with models.answering_at_once() as url:
        for name in ("native", *DRIVEN):
            if not HARNESSES[name].is_installed(harness_folder()):
                print(f"{name} is not installed: `rensei harness install {name}`")
                continue
            wire = Wire.OPENAI_CHAT if name == "native" else HARNESSES[name].wires[0]
            model = DIALECTS[name].model if name in DRIVEN else "scripted"
            fields = {"provider": "local", "model": model, "wire": wire, "auth_mode": "none"}
            stack.api.post("profiles", name=name, base_url=url, **fields)
            stack.sql("DELETE FROM profiles_assignment")
            stack.api.post("assignments", arms=[{"harness": name, "profile": name}])
            found[name] = statistics.median(
                seconds_to_first_event(stack, repo) for _ in range(HARNESS_ROUNDS)
            )
    return found


def merge_a_ticket(stack: Stack, repo: Path) -> None:
    run = stack.start(repo, agent_command=FIXES)
    has = "SELECT 1 FROM workflows_run WHERE id = %s AND status = %s"
    until(lambda: stack.sql(has, run, "waiting"))
    stack.api.post(f"runs/{run}/approve")
    until(lambda: stack.sql(has, run, "succeeded"))
    until(lambda: not stack.sql("SELECT 1 FROM core_outboxevent"))


def with_history(stack: Stack, tickets: int) -> Callable[[], float]:
    """Returns what times one more ticket."""
    repo = stack.repository()
    merge_a_ticket(stack, repo)
    with copies.rows_made(stack.database) as rows:
        merge_a_ticket(stack, repo)
        until(lambda: not stack.sql(_ON_DISK))
    age = {"*_at": f"n * interval '20 hours' / {tickets}"}
    copies.copy(stack.database, rows, range(tickets), changes=age)
    print(f"{tickets:,} tickets of history are {tickets * sum(map(len, rows.values())):,} rows.")
    stack.api.get("audit/checkpoint")  # Or the first would hash them all while tickets are timed.
    return lambda: timed(lambda: merge_a_ticket(stack, repo))


def history() -> tuple[float, float]:
    with running() as young, running() as old:
        ways = with_history(young, TICKETS_OF_HISTORY), with_history(old, 10 * TICKETS_OF_HISTORY)
        rounds = [[way() for way in ways] for _ in range(ROUNDS)]
    short, long = map(statistics.median, zip(*rounds, strict=True))
    return short, long


def _peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _share_mb(runner: psutil.Process) -> float:
    """Of the runner and all in its sandbox, with pages that they share counted once."""
    total = 0
    for process in (runner, *runner.children(recursive=True)):
        try:
            total += process.memory_full_info().pss
        except psutil.NoSuchProcess:
            continue
    return total / 2**20


def crowd(stack: Stack) -> dict[str, float]:
    stack.rensei("pools", "set", "local", "--capacity", str(RUNNERS))
    repo = stack.repository(files=200)
    runs = [stack.start(repo, workflow=ONE_AGENT, agent_command=STREAMS) for _ in range(RUNNERS)]
    recent = """
        SELECT count(DISTINCT session_id) FROM agent_sessions_activity
        WHERE created_at > now() - interval '3 seconds'
    """
    until(lambda: stack.sql(recent) == [(RUNNERS,)], pause=1, seconds=300)
    streaming = []
    for _ in range(STREAM_SECONDS):
        time.sleep(1)
        streaming.append(stack.sql(recent)[0][0])
    runners = stack.runners()
    found = {
        "streaming": min(len(runners), *streaming),
        "runner_mb": max(map(_peak_mb, runners)),
        "with_sandbox_mb": max(map(_share_mb, runners)),
    }
    for run in runs:
        stack.api.post(f"runs/{run}/cancel")
    until(lambda: not stack.runners(), pause=1)
    return found


def main() -> int:
    with running() as stack:
        seconds = starts(stack)
        for name, each in seconds.items():
            print(f"{name:12}{each:6.2f} s")
        many = crowd(stack)
    short, long = history()
    print(f"A ticket takes {short:.2f} s, and with ten times the history {long:.2f} s.")
    met = (
        seconds["command"] <= TARGET_RATIO * seconds["bare"]
        and seconds["native"] <= TARGET_NATIVE_SECONDS
        and long <= TARGET_HISTORY_RATIO * short
        and many["streaming"] == RUNNERS
        and max(many["runner_mb"], many["with_sandbox_mb"]) <= TARGET_MB
    )
    figures = {"ours": seconds.pop("command"), "baseline": seconds.pop("bare"), **seconds}
    figures |= {"history_ratio": long / short, **many}
    rounded = {name: round(figure, 2) for name, figure in figures.items()}
    print(json.dumps({"name": "dispatch", **rounded, "unit": "s", "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
