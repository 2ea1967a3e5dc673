import pytest

from tests.support.agents import ESCALATE, ONLY_IMPLEMENT, action, agent, verdict, workflow
from tests.support.servers import Server


def flags_for(repo, script=None):
    return ["--repo", repo, "--test", "true", "--agent-command", script or agent()]


def test_a_ticket_goes_from_run_to_merge_on_the_command_line(team, repo, tmp_path):
    body = tmp_path / "ticket.md"
    body.write_text("Première ligne.\r\n二行目\r\n", "utf-16")
    (repo.path / "src").mkdir()
    script = agent(develop="cat > prompt.txt")

    started = team.cli(
        "run",
        "Fix it",
        *flags_for(".", script),
        "--body-file",
        body,
        "--json",
        cwd=repo.path / "src",
    )

    run = started.json()
    assert "Spending cap: $5.00" in started.stderr
    assert [line.split()[0] for line in started.stderr.splitlines() if " passed " in line] == [
        "plan",
        "implement",
        "test",
        "review",
        "checks",
    ]
    assert {"id", "status", "reason", "attempts", "branch", "head_sha", "merge_sha", "url"} < set(
        run
    )
    assert "+Première ligne.\n+二行目" in team.cli("diff", run["url"]).stdout

    again = team.cli("reject", run["id"], "--reason", "Shorter.", "--wait", "--json").json()
    stale = team.cli("approve", run["id"], "--commit", run["head_sha"])
    assert f"The sign-off is for {again['head_sha'][:12]}" in stale.complaint

    assert team.cli("approve", run["id"][:8], "--commit", again["head_sha"][:7]).returncode == 0
    assert team.cli("wait", run["id"], "--json").json()["merge_sha"] == repo.tip()
    assert f"Merged into main as {repo.tip()[:12]}" in team.cli("show", run["id"]).stdout
    assert team.cli("list").stdout.split()[:2] == [run["id"][:8], "succeeded"]


def test_the_next_run_on_a_repository_needs_only_a_title(team, repo):
    flags = ["--workflow", "-", "--json"]
    for script in ("exit 1", agent()):
        team.cli("run", "One", *flags_for(repo, script), *flags, stdin=ONLY_IMPLEMENT)

    last = team.cli("run", "Two", "--repo", repo, *flags, stdin=ONLY_IMPLEMENT).json()

    assert (last["status"], len(team.all("projects"))) == ("succeeded", 1)


def test_a_wrong_test_command_is_shown_failing_and_corrected_without_a_new_run(team, repo):
    gate = workflow(action("test", "repo.test", branches={"failed": "escalate"}), ESCALATE)
    flags = ["--repo", repo, "--test", "echo no such suite; echo bye; false", "--workflow", "-"]

    outcome = team.cli("run", "Fix it", *flags, "--json", stdin=gate)

    run = outcome.json()
    assert "| no such suite" in outcome.stderr
    member = team.colleague(project=run["project"], role="member")
    assert member.refusal(f"runs/{run['id']}/retry", test_command="true")["status"] == 403
    assert team.cli("retry", run["id"], "--test", "true", "--wait").returncode == 0
    assert len(team.chain("run.corrected")) == 1


def test_a_run_that_needs_help_exits_with_1_and_an_agent_cannot_drive_the_terminal(team, repo):
    script = verdict("blocked", "Which one?\x1b]0;owned\x07\x1b[2J")

    outcome = team.cli("run", "Fix it", *flags_for(repo, script))

    assert outcome.returncode == 1
    assert "Escalated: Which one?" in outcome.stdout
    assert "\x1b" not in outcome.stdout + outcome.stderr


@pytest.mark.usefixtures("no_phases")
def test_only_the_named_providers_key_is_read_and_it_is_kept_encrypted(team, repo, model):
    keys = {"ANTHROPIC_API_KEY": model.key, "OPENAI_API_KEY": "sk-for-someone-else"}
    model.script = [("write", {"path": "x", "content": "x"})]
    flags = ["--model", "anthropic:test-model", "--base-url", model.url, "--workflow", "-"]

    outcome = team.cli("run", "Fix it", "--repo", repo, *flags, env=keys, stdin=ONLY_IMPLEMENT)

    assert outcome.returncode == 0, outcome
    assert "someone-else" not in str(model.requests)
    assert len(team.all("secrets")) == 1
    assert model.key not in str([team.all("environments"), team.all("profiles"), outcome])


@pytest.mark.parametrize(
    ("changes", "code", "said"),
    [
        ({"--repo": "{folder}/missing"}, 1, "There is no repository at"),
        ({"--repo": "{folder}/plain"}, 1, "is not a git repository. Run `git init`"),
        ({"--repo": "{folder}/empty"}, 1, "has no commits. Commit something first."),
        ({"--repo": "file://{folder}/missing"}, 1, "Try `git ls-remote`"),
        ({"--base": "trunk"}, 1, "has no branch trunk. Name one with --base: main."),
        ({"key": "sk-wrong-0123456789"}, 1, "did not accept the API key"),
        ({"key": "", "--base-url": None}, 1, "no key for anthropic. Set ANTHROPIC_API_KEY."),
        ({"--model": "anthropic:tset-model"}, 1, "has no model tset-model (it offers test-model"),
        ({"--model": "antropic:test-model"}, 1, "There is no provider 'antropic'"),
        ({"--base-url": "{closed}"}, 1, "Check the URL and the server."),
        ({"--model": None, "--base-url": None}, 1, "No model is assigned"),
        ({"--harness": "clippy"}, 1, "no harness named 'clippy'"),
        ({"--budget": "0"}, 1, "A budget is more than $0"),
        ({"--budget": "lots"}, 2, "Give --budget in dollars"),
        ({"--budget-tokens": "0"}, 1, "A budget is from 1 to"),
        ({"--budget-tokens": "1e6"}, 2, "as a whole number"),
        ({"--model": "test-model"}, 2, "PROVIDER:MODEL"),
        ({"--test": None}, 2, "Give one with --test CMD."),
        ({"--test": "pytets -q"}, 2, "This shell has no program pytets."),
        ({"--body-file": "{folder}/missing"}, 2, "Check the path."),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_made(team, repo, model, changes, code, said):
    folder, closed = repo.path.parent, Server()
    closed.close()
    (folder / "plain").mkdir()
    repo.git("init", "-q", folder / "empty")
    usual = {"--repo": str(repo), "--test": "true", "--model": "anthropic:test-model"}
    given = usual | {"--base-url": model.url, "key": model.key} | changes
    key = given.pop("key")
    flags = [f"{n}={v.format(folder=folder, closed=closed.url)}" for n, v in given.items() if v]

    outcome = team.cli("run", "Fix it", *flags, env={"ANTHROPIC_API_KEY": key})

    assert said in outcome.complaint
    assert outcome.returncode == code
    assert "sk-wrong" not in outcome.complaint
    assert [entry["type"] for entry in team.chain()[1:]] in ([], ["request.refused"])


def test_a_key_that_fails_only_once_it_is_used_ends_the_run_with_the_reason(team, repo, model):
    model.failure = 401

    run = team.run(repo, model=model.choice())

    assert (run.status, len(model.calls)) == ("failed", 1)
    assert "did not accept the API key" in run.reason


def test_with_json_a_refusal_is_one_value_too(team):
    outcome = team.cli("show", "feedbeef", "--json")

    assert (outcome.returncode, outcome.json()["code"]) == (1, "not_found")
