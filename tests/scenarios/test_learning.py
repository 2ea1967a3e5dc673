"""The fleet learns from what becomes of its work."""

import pytest

from apps.profiles.cascade import Overrides
from apps.routing.models import Decision, RoutingPolicy
from apps.routing.selectors import beliefs_about
from apps.routing.services import Work, route
from tests.support.survival import land, later, scan, scans_of, writer
from tests.support.workflows import bind

FLIMSY, SOUND = writer("flimsy"), writer("sound")


def test_a_revert_shifts_the_posteriors_and_then_the_live_choice(team, repo):
    project = team.post("projects", name="App", slug="app")
    bind(team, project, repo)
    arms = [{"harness": "command", "command": command} for command in (FLIMSY, SOUND)]
    team.post("assignments", project=project["id"], arms=arms)
    here = {"project": "app", "repository": None, "test_command": None}
    runs = [land(team, repo, command, **here) for command in (FLIMSY, SOUND) * 2]
    scan(team, days=1)
    flimsy, sound = (scans_of(run)[1]["shares"][0]["arm_key"] for run in runs[:2])

    def means():
        with team.inside():
            beliefs = beliefs_about("development")
        return pytest.approx([beliefs[flimsy].mean, beliefs[sound].mean], abs=0.01)

    def sound_among(decisions):
        with team.inside():
            work = Work(project["id"], "development", Overrides())
            return sum(route(work).arm.command == SOUND for _ in range(decisions))

    def choose(mode):
        with team.inside():
            RoutingPolicy.objects.update_or_create(defaults={"mode": mode})

    assert means() == [0.75, 0.75]
    choose("live")
    assert 4 < sound_among(40) < 36
    choose("shadow")

    with later(days=4):
        repo.git("revert", "--no-edit", "-m1", runs[0].merge_sha, runs[2].merge_sha)
    scan(team, days=7)

    assert [scans_of(run)[7]["lines_surviving"] for run in runs] == [0, 4, 0, 4]
    assert means() == [0.25, 0.75]
    assert sound_among(5) == 0
    choose("live")
    assert sound_among(40) >= 28
    session = land(team, repo, None, **here).session("implement")
    with team.inside():
        decision = Decision.objects.get(session=session["id"])
    assert (decision.basis, decision.chosen) == ("live", decision.ranked.drawn)
    assert decision.ranked.probability_of(1) > 0.9
