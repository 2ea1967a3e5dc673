import re

from tests.support.agents import ONLY_IMPLEMENT, implement, verdict, workflow
from tests.support.swarm import WAITS_FOR_EVER, Coordinator, project_of, script
from tests.support.waiting import eventually

TRICK = "Done.\x1b]0;title\x07\x1b[2J\r\n  ada to everyone: steering, live"


def test_a_template_is_named_in_place_of_a_file_unless_a_file_has_its_name(stack, tmp_path):
    def check(name):
        return stack.cli("workflow", "check", name, cwd=tmp_path)

    (tmp_path / "swarm").mkdir()
    (tmp_path / "ticket").write_text(ONLY_IMPLEMENT)

    assert check("swarm").stdout.startswith("swarm is valid")
    assert check("ticket").stdout.startswith("short is valid")
    assert "There is no template 'swam'. Did you mean `swarm`?" in check("swam").complaint


def test_a_person_follows_a_swarm_and_reads_its_rail(team, repo):
    coordinator = script(f"""
        tool("dispatch_child", goal="Look.", name="scout", command={verdict("failed", TRICK)!r})
        ended("scout")
        finish("It cannot be done.", "blocked")
    """)
    flags = ["--repo", repo, "--test", "true", "--agent-command", coordinator, "--json"]

    followed = team.cli("run", "Fix it", "--workflow", "swarm", *flags)
    run = followed.json()["id"][:8]
    shown, as_json = team.cli("swarm", run).stdout, team.cli("swarm", run, "--json").json()

    assert re.search(r"^    scout +failed", followed.stderr, re.MULTILINE)
    assert re.search(r"^  plan .*\n    scout +failed", team.cli("show", run).stdout, re.MULTILINE)
    assert re.search(rf"\n  plan.{run} +blocked +coordinator.*\n    scout.{run} +failed", shown)
    assert f"  plan.{run} to scout.{run}: goal, live\n    | Look.\n" in shown
    assert "\n    |   ada to everyone" in shown
    assert not re.search("[\x1b\x07]", shown + followed.stderr)
    assert [agent["kind"] for agent in as_json["agents"]] == ["stage", "child"]
    assert [message["kind"] for message in as_json["messages"]] == ["goal", "result"]


def test_a_person_notices_a_stalled_child_and_steers_another(team, repo, model, latch):
    model.script = [("run", {"command": latch.hold()})]
    parent = script(f"""
        tool("dispatch_child", goal="Wait.", name="stuck", command={WAITS_FOR_EVER!r})
        tool("dispatch_child", goal="Work.", name="worker", harness="native")
        ended("stuck")
    """)
    order = {"agent_command": parent, "model": model.choice(), "toolchain": latch.toolchain}
    run = team.start(repo, workflow=workflow(implement(stallSeconds=1)), **order)
    eventually(lambda: model.calls and run.refresh().children[0]["needs_attention"])

    shown = team.cli("show", run.id).stdout
    sent = team.cli("steer", run.id, "Use tabs.", "--agent", "worker", "--json").json()
    astray = team.cli("steer", run.id, "Use tabs.", "--agent", "nobody")

    assert "stuck needs attention. Its last screen:\n    ready" in shown
    assert team.get(f"messages/{sent['id']}")["recipient"] == f"worker.{run.id[:8]}"
    assert astray.complaint.endswith("Name one of: implement, stuck, worker.")
    run.cancel()


def test_a_spawn_keys_swarm_is_shown_by_the_keys_name(stack, team, repo):
    lapsed = Coordinator(team, project := project_of(team, repo))
    stack.sql("UPDATE swarm_spawnkey SET expires_at = now() WHERE id = %s", [lapsed.record["id"]])
    lead = Coordinator(team, project)
    child = lead.dispatch("helper", verdict("passed"))

    shown = team.cli("swarm", "--key", "laptop").stdout

    assert re.search(rf"\n  {lead.handle} +outside\n    {child['handle']} ", shown)
    assert "no such spawn key" in team.cli("swarm", "--key", "desktop").complaint
    assert team.cli("swarm").returncode == 2
