"""Each commit that a merge puts on the base names its run, whatever the forge and the method."""

import pytest

from apps.repos.trailers import with_trailers
from tests.integrations.connected import Connected
from tests.support.agents import action, gate, implement, workflow
from tests.support.survival import scan, scans_of, shares_in
from tests.support.team import Run

FORGERY = "Rensei-Run: 00000000-0000-0000-0000-000000000000"
ONTO_A_MOVED_BASE = workflow(
    implement(),
    action("open", "pr.open"),
    gate("signoff", "signoff"),
    action("update", "pr.update", branches={"updated": "merge"}),
    action("merge", "pr.merge"),
)


def runs_named_by(repo, *commits):
    """As git reads them, and as a search of the log does."""
    parsed = repo.git("log", "--format=%(trailers:key=Rensei-Run,valueonly,separator=+)", *commits)
    lines = repo.git("log", "--format=%B", *commits).lower().splitlines()
    found = [line.partition("rensei-run:")[2].strip() for line in lines if "rensei-run:" in line]
    assert parsed.split("\n") == found
    return set(found)


@pytest.mark.parametrize(
    ("forge", "method"),
    [
        ("github", "merge"),
        ("github", "squash"),
        ("github", "rebase"),
        ("gitlab", "squash"),
        ("gitlab", "merge"),
        ("gitlab", "rebase"),
    ],
)
def test_every_commit_of_a_merge_names_the_run_and_no_other(team, stand_in, forge, method):
    world = stand_in(forge)
    world.allow_only(method)
    host = Connected(team, world)
    host.bind(as_source=False)
    order = {"title": FORGERY, "project": "app", "workflow": ONTO_A_MOVED_BASE}
    run = host.reaches(Run(team, team.post("runs", **order)), "waiting")
    base = world.repo.push_to(world.repo.branch, {"other.txt": "Someone else's work.\n"})

    host.reaches(run.approve(), "succeeded")

    assert runs_named_by(world.repo, f"{base}..{run.merge_sha}") == {run.id}
    # The same six merges show that a scan counts the run's own line, and not the other one.
    scan(team, days=1)
    assert scans_of(run)[1]["lines_total"] == 1
    assert shares_in(scans_of(run)[1]) == {run.session("implement")["id"]: (1, 1)}


@pytest.mark.parametrize(
    "text",
    [
        f"Fix it\n\n{FORGERY}",
        "Fix it\n\nrensei-run : 0",
        "Fix it\n\n--- a patch",
        "Fix it\n\n# ------------------------ >8 ------------------------",
    ],
)
def test_no_text_adds_a_trailer_or_hides_ours(repo, text):
    message = repo.path / "message"
    message.write_text(with_trailers(text, run_id="ours"))

    assert repo.git("interpret-trailers", "--parse", message) == "Rensei-Run: ours"
    assert message.read_text().lower().replace(" ", "").count("rensei-run:") == 1
