"""Runs that merge quickly, and a clock that a test moves forward."""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

from django.utils import timezone

from apps.runner.git import ISOLATED
from apps.survival import services
from tests.support.agents import action, agent, gate, implement, workflow


def merging(**config):
    steps = [action("open", "pr.open"), gate("signoff", "signoff"), action("merge", "pr.merge")]
    return workflow(implement(**config), *steps)


def writer(name, lines=4):
    """An arm that adds a file of its own each time."""
    file = f"{name}$(ls | grep -c {name})"
    return agent(develop=f'f={file}; seq -f "$f = step(%g)" {lines} > $f.py')


def landed(run):
    assert run.settle().status == "waiting", run
    assert run.approve().settle().status == "succeeded", run
    return run


def land(team, repo, command, **order):
    return landed(team.start(repo, **{"agent_command": command, "workflow": merging(), **order}))


@contextmanager
def later(**span):
    """For this process, and for the commits that a test makes."""
    moment = timezone.now() + timedelta(**span)
    with (
        mock.patch.object(timezone, "now", return_value=moment),
        mock.patch.dict(ISOLATED, GIT_COMMITTER_DATE=f"{moment:%Y-%m-%dT%H:%M:%S%z}"),
    ):
        yield


def scan(team, **span):
    """What the timer would do for this org after so long. The stack's own clock stays."""
    with team.inside():
        services.schedule_scans()
        with later(**span):
            services.run_due_scans()


def scans_of(run):
    found = run.team.get("survival-scans", run=run.id)["results"]
    return {each["day"]: each for each in found}


def shares_in(scan):
    return {s["session"]: (s["lines_total"], s["lines_surviving"]) for s in scan["shares"]}
