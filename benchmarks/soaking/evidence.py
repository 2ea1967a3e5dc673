"""What went wrong, by git, the database, the process table and the verifier. No API is believed."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.soaking.load import Ticket
from benchmarks.soaking.orgs import BASE, Org
from benchmarks.stack import Stack
from rensei.home import Home
from rensei.stack import processes

ONCE_FOR_EACH = {
    "run.started": "ticket",
    "pull_request.opened": "pull_request",
    "gate.approved": "gate",
    "pull_request.merged": "pull_request",
    "ticket.closed": "ticket",
    "run.ended": "run",
    "session.ended": "session",
}
_RUNS = """
SELECT run.status, run.reason, run.ended_at IS NOT NULL, ticket.status = 'closed',
    (SELECT count(*) FROM tickets_comment WHERE ticket_id = ticket.id)
FROM workflows_run run JOIN tickets_ticket ticket ON ticket.id = ticket_id WHERE ticket.title = %s
"""
_FILED = "SELECT FROM tickets_ticket WHERE title = %s"
_UNFINISHED = """
SELECT 'session ' || id FROM agent_sessions_session WHERE ended_at IS NULL
UNION ALL SELECT 'event ' || type FROM core_outboxevent
"""
_SCRAPS = ("state/work/*", "state/mirrors/**/tmp*", "state/mirrors/**/*.lock", "*.git/**/*.lock")

Findings = dict[str, list[str]]


@dataclass(frozen=True)
class Landing:
    """A commit on the base branch's own line."""

    commit: str
    parents: list[str]
    files: list[str]


def examine(stack: Stack, tickets: list[Ticket], exports: list[Path]) -> Findings:
    landed = {org: _landings(stack, org) for org in {ticket.org for ticket in tickets}}
    found: Findings = {"lost": [], "stuck": [], "duplicated": []}
    for ticket in tickets:
        for count, why in _troubles_of(stack, ticket, landed[ticket.org]):
            found[count].append(f"{ticket.name}: {why}")
    found["duplicated"] += [effect for export in exports for effect in _repeated_in(export)]
    return found | {
        "unsigned_merges": [
            f"{org.name}: {landing.commit}"
            for org, landings in landed.items()
            for landing in landings
            if not any(_signed_off(stack, t, landing) for t in tickets if t.name in landing.files)
        ],
        "stray_processes": list(map(str, strays_of(stack.home))),
        "broken_chains": [export.name for export in exports if not _verifies(stack, export)],
        "leftovers": leftovers_of(stack),
    }


def _git(stack: Stack, org: Org, *arguments: str) -> str:
    return stack.call("git", *arguments, cwd=org.repository).strip()


def _landings(stack: Stack, org: Org) -> list[Landing]:
    options = ["--first-parent", "--min-parents=1", "--name-only", "--format=%x00%H %P"]
    entries = [each.split("\n") for each in _git(stack, org, "log", *options, BASE).split("\0")[1:]]
    return [Landing(ids[:40], ids.split()[1:], [*filter(None, files)]) for ids, *files in entries]


def _troubles_of(stack: Stack, ticket: Ticket, landed: list[Landing]) -> Iterator[tuple[str, str]]:
    runs = stack.sql(_RUNS, ticket.name)
    merges = sum(ticket.name in landing.files for landing in landed)
    if live := [f"{status}. {reason}" for status, reason, has_ended, *_ in runs if not has_ended]:
        yield "stuck", live[0]
    elif not (merges and any(run[0] == "succeeded" and run[3] for run in runs)):
        yield "lost", f"{merges} merges, and its runs are {runs}"
    work = _git(stack, ticket.org, "show", f"{BASE}:{ticket.name}") if merges else ""
    counts = {
        "tickets": len(stack.sql(_FILED, ticket.name)),
        "runs": len(runs),
        "merges": merges,
        "changes": len(work.splitlines()),
        "comments": sum(comments for *_, comments in runs),
    }
    if max(counts.values()) > 1:
        yield "duplicated", str(counts)


def _signed_off(stack: Stack, ticket: Ticket, landing: Landing) -> bool:
    """Beforehand, on a commit that it holds, and whose change is exactly what it brought in."""

    def git(*arguments: str) -> str:
        return _git(stack, ticket.org, *arguments)

    before = landing.parents[0]
    return any(
        git("rev-list", "-1", landing.commit, f"^{signoff.base_then}")
        and not git("rev-list", "-1", signoff.commit, f"^{landing.commit}")
        and git("diff", f"{before}...{signoff.commit}") == git("diff", before, landing.commit)
        for signoff in ticket.signoffs
    )


def export_chain(stack: Stack, org: Org) -> Path:
    """A folder with what a reviewer would be handed. The checkpoint shows a tail that was cut."""
    (folder := stack.folder / f"{org.name}.audit").mkdir(exist_ok=True)
    for part in ("checkpoint", "keys", "export"):
        (folder / part).write_text(stack.rensei("audit", part, RENSEI_API_KEY=org.api.key))
    return folder


def _verifies(stack: Stack, export: Path) -> bool:
    evidence = [f"--{part}={export / part}" for part in ("keys", "checkpoint")]
    try:
        return json.loads(stack.rensei("verify", f"{export}/export", *evidence, "--json"))["valid"]
    except SystemExit:
        return False


def _repeated_in(export: Path) -> list[str]:
    entries = map(json.loads, (export / "export").read_text().splitlines())
    effects = Counter(
        f"{entry['type']} {entry['data'][subject]}"
        for entry in entries
        if (subject := ONCE_FOR_EACH.get(entry["type"]))
    )
    return [f"{effect}: {times} times" for effect, times in effects.items() if times > 1]


def strays_of(home: Home) -> list[psutil.Process]:
    """All that descends from the stack or is tied to its folder, but its services.

    A runner is in a session of its own and outlives its parent, so descent alone would miss it.
    """
    state, folder = home.state(), f"{home.path.parent}/"
    named = {"supervisor": state["supervisor"], **state["processes"]}
    services = {name: found for name, each in named.items() if (found := processes.find(each))}
    tied = (process for process in psutil.process_iter() if folder in _ties_of(process))
    strays = set()
    for process in {*services.values(), *tied}:
        with suppress(psutil.NoSuchProcess):
            strays |= {process, *process.children(recursive=True)}
    for name, service in services.items():
        with suppress(psutil.NoSuchProcess):
            strays -= {*_helpers_of(name, service)}
    return [each for each in strays - {*services.values()} if each.is_running()]


def _ties_of(process: psutil.Process) -> str:
    """Where it works, what it names and where it logs. A dead worker's nursery has only the log."""
    with suppress(psutil.Error, OSError):
        place = f"{process.cwd()}/ {process.cmdline()}"
        with suppress(OSError):
            return f"{place} {Path(f'/proc/{process.pid}/fd/2').readlink()}"
        return place
    return ""


def _helpers_of(name: str, service: psutil.Process) -> list[psutil.Process]:
    """PostgreSQL's backends, or the one nursery. Runners are its children, and are not excused."""
    if name == "postgres":
        return service.children()
    children = service.children() if name == "worker" else []
    return [child for child in children if "apps.runner" in child.cmdline()][:1]


def leftovers_of(stack: Stack) -> list[str]:
    paths = (path for pattern in _SCRAPS for path in stack.folder.glob(pattern))
    return [*map(str, paths), *(row for (row,) in stack.sql(_UNFINISHED))]
