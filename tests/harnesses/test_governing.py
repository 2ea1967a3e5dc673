"""What holds whichever harness is used. None of this needs one installed."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.runner.harnesses.gate import resolve
from apps.runner.harnesses.patches import writes_in
from tests.support.agents import ONLY_IMPLEMENT, agent, implement, workflow
from tests.support.waiting import eventually


def test_an_agent_that_stops_at_a_question_needs_attention_with_its_screen(team, repo, latch):
    question = r"printf 'Loading...\033[2J\033[H\033[1mTrust this folder?\033[0m [y/n] '"
    script = agent(develop=f"{question}; ({latch.hold()}) >/dev/null; echo on we go; sleep 600")
    order = {"agent_command": script, "toolchain": latch.toolchain}
    run = team.start(repo, workflow=workflow(implement(stallSeconds=2)), **order)

    eventually(lambda: run.sessions() and run.session()["needs_attention"])

    assert run.session()["screen"] == "Trust this folder? [y/n]"
    assert "Trust this folder?" in team.cli("show", run.id).stdout
    page = team.browser().get(run.url).text
    assert "needs attention" in page
    assert "Trust this folder?" in page
    latch.release()
    assert eventually(lambda: "on we go" in run.session()["screen"])
    assert "runs a command" in team.cli("steer", run.id, "y").complaint
    run.cancel()


@pytest.mark.usefixtures("no_phases")
def test_a_person_steers_the_native_agent(team, repo, model, latch):
    model.script = [("run", {"command": f"{latch.hold()}; touch x"})]
    run = team.start(repo, model=model.choice(), workflow=ONLY_IMPLEMENT, toolchain=latch.toolchain)
    eventually(lambda: run.sessions() and run.rulings())
    route = f"sessions/{run.session()['id']}/steer"

    assert (
        team.colleague(project=run.project, role="viewer").refusal(route, text="x")["status"] == 403
    )
    team.post(route, text="Use tabs.")
    eventually(lambda: "steering" in [each["kind"] for each in run.activity()])
    latch.release()

    assert run.settle().status == "succeeded"
    assert model.calls[1].body["messages"][-1]["content"].endswith("writes:\n\nUse tabs.")
    assert len(team.chain("session.steered")) == 1
    assert "has ended" in team.refusal(route, text="Too late.")["message"]


def test_a_policy_excludes_a_harness_for_what_it_cannot_enforce(team, repo, model):
    team.post(
        "policies",
        text="""forbid (principal, action == Action::"harness.use", resource)
                when { resource.gaps.contains("whole_command") && context.work_type != "qa" };""",
    )
    team.post("secrets", name="key", value=model.key)
    profile = {"provider": "local", "model": "test-model", "base_url": model.url}
    team.post("profiles", name="ours", secret_name="key", **profile)
    team.post("assignments", arms=[{"harness": "command", "command": agent()}, {"profile": "ours"}])

    run = team.start(repo, agent_command=None, workflow=ONLY_IMPLEMENT)

    [session] = eventually(run.sessions)
    assert [each["excluded"] for each in session["routing"]["candidates"]] == ["policy", None]
    run.cancel()


def test_the_list_says_what_is_installed_and_a_missing_harness_names_its_remedy(stack, tmp_path):
    empty = {"RENSEI_CACHE": str(tmp_path)}

    listed = stack.cli("harness", "list", "--json", env=empty).json()

    assert [each["name"] for each in listed if each["installed"]] == ["native", "command", "a2a"]
    assert len(listed) == 8
    assert "harness install pi" in stack.cli("harness", "check", "pi", env=empty).complaint
    assert "Use one of: claude" in stack.cli("harness", "install", "clippy", env=empty).complaint


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("links").resolve() / "tree"
    (root / "src/deep").mkdir(parents=True)
    for name, target in {"up": "..", "in": "src/deep", "src/out": "/nowhere", "own": root}.items():
        (root / name).symlink_to(target)
    return root


@given(
    st.lists(st.sampled_from(["..", "src", "deep", "up", "in", "out", "own", "tree"]), max_size=7)
)
def test_a_path_is_ruled_on_where_the_kernel_would_take_it(tree, parts):
    path = "/".join([".", *parts])

    assert tree / resolve(path, tree, tree) == Path(os.path.realpath(tree / path))


def test_a_patch_is_ruled_on_for_every_file_that_it_touches():
    patch = "*** Update File: a\n*** Move to: b\r\n+*** Add File: no\n  *** Delete File: c d \n"

    assert [call.target for call in writes_in(patch)] == ["a", "b", "c d"]
    assert [call.action for call in writes_in("rm -rf .")] == ["unknown"]
