import re

import pytest

from apps.console.curves import curves_of
from apps.routing.beliefs import Belief
from apps.routing.models import KillSwitch, RoutingPolicy
from tests.support.repos import Repo
from tests.support.survival import land, scan, scans_of, writer
from tests.support.workflows import bind


def rows_of(page, name):
    rows = page.get_by_role("region", name=name).locator("tbody tr").all_inner_texts()
    return {key: " ".join(rest) for key, *rest in map(str.split, rows)}


def test_the_page_shows_each_arm_of_the_viewers_projects(stack, team, repo, tab, tmp_path):
    project = team.post("projects", name="App", slug="app")
    bind(team, project, repo)
    arms = [{"harness": "command", "command": writer(name)} for name in ("a", "b", "new")]
    team.post("assignments", project=project["id"], arms=arms)
    here = {"project": "app", "repository": None, "test_command": None}
    runs = [land(team, repo, command, **here) for command in (None, None, writer("b"))]
    runs.append(land(team, Repo(tmp_path / "secret"), writer("secret")))
    repo.git("revert", "--no-edit", "-m1", runs[2].merge_sha)
    scan(team, days=1)
    a, _, b, secret = (scans_of(run)[1]["shares"][0]["arm_key"] for run in runs)
    passed = "UPDATE survival_scan SET due_at = now() WHERE org_id = %s AND day = 1"
    stack.sql(passed, [team.me["org"]])
    viewer = team.colleague(project=project["id"], role="viewer")

    page = tab(viewer, "/fleet/", "iphone")
    page.link("Routing").click()
    page.get_by_text("Shadow mode.").wait_for()
    page.inspect("routing")

    standings = rows_of(page, "Arms for development work")
    assert standings.pop(a) == "75% 29 to 99% 67% 2 sessions 2 runs"
    assert standings.pop(b) == "33% 1 to 84% 33% 1 session 1 run"
    [untried] = standings.values()
    assert re.fullmatch("50% [23] to 9[78]% 0% 0 sessions 0 runs", untried)
    assert page.locator("polyline").count() == 3
    assert rows_of(page, "Code survival") == {
        a: "100% of 8 2 runs" + " No scan" * 3,
        b: "0% of 4 1 run" + " No scan" * 3,
    }
    assert "3 merged" in page.get_by_role("region", name="Throughput").inner_text()
    assert secret not in page.content()

    page.goto(f"{stack.url}/sessions/{runs[0].session('implement')['id']}/routing/")
    page.inspect("session-routing")
    assert "chosen" in rows_of(page, "Placement")["local"]

    owner = team.browser()
    assert secret in owner.get("/fleet/routing/").text
    assert a not in team.colleague().browser().get("/fleet/routing/").text
    with team.inside():
        RoutingPolicy.objects.create(mode="live")
        assert "Live." in owner.get("/fleet/routing/").text
        KillSwitch.objects.create()
        assert "The kill switch is on." in owner.get("/fleet/routing/").text


def test_curves_share_one_scale_and_peak_at_their_modes():
    areas = []
    for curve, mode in zip(curves_of([Belief(3, 1), Belief(100, 400)]), (75, 20), strict=True):
        points = [tuple(map(float, each.split(","))) for each in curve.points.split()]
        assert min(points, key=lambda point: point[1])[0] == pytest.approx(mode, abs=3)
        areas.append(sum(100 - y for _, y in points) * (points[2][0] - points[1][0]))

    assert areas[0] == pytest.approx(areas[1], rel=0.03)
