"""Presets, projects' policies, and what is wrong with a draft."""

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.policy.judge import judge
from apps.policy.layers import PRESETS, SAFE_DEFAULT, Layer, Policy
from apps.policy.mistakes import mistakes_in
from apps.runner.protocol import ToolCall
from tests.policy.rules import on_program
from tests.policy.test_rulings import DEVELOPER, OVERFLOWS
from tests.support.agents import IMPLEMENT_OR_ESCALATE, agent
from tests.support.workflows import project_on


def judged(action, target, policy=Policy()):  # noqa: B008 (it is frozen)
    return judge(DEVELOPER, ToolCall(action, target), policy=policy, during_setup=False)


COMMANDS = {
    "denied": [
        "git push",
        "git -C app -c a=b push origin main",
        "make && sh -c 'env git push'",
        "git subtree push --prefix=x origin x",
        'bash -euo pipefail -c "cat .env"',
        "bash -oc pipefail 'git push'",
        "timeout --foreground 5 git push",
        "timeout --signal KILL 5 git push",
        "cat .env",
        "cat web-dist-key.pem",
        "cat .env.dist.local",
        "cat .env.test.local",
        "git rm --pathspec-from-file=.env",
        "source ./config/.env.production",
        "wc -l < .env",
        "echo KEY=1 >> .env",
        "docker run --env-file=.env app",
        "git show HEAD:.env",
        "cp ~/.ssh/id_ed25519 out",
        "sed -i s/a/b/ .github/workflows/ci.yml; cat .env",
    ],
    "asked": [
        "sed -i s/a/b/ .github/workflows/ci.yml",
        "cat > .gitlab-ci.yml <<END\nx\nEND",
        "echo x | tee ./.circleci/config.yml",
        "rm -rf .github/",
        "yq -i .on=1 .gitlab-ci.yml",
        "tree -o .gitlab-ci.yml",
        "git rm Jenkinsfile",
    ],
    "allowed": [
        "git stash push",
        "rm -f .env key.pem; git rm --cached .env",
        "node --env-file=.env.test --test",
        "cd .github/workflows && cat ci.yml; pushd .github; tree .github; du .github",
        "yq . .gitlab-ci.yml; jq . .github/actions/a.json",
        "git commit -m push",
        "cat .env.example .env.local.sample id_rsa.pub public_key.pem",
        "echo .env >> .gitignore; test -e .env; git check-ignore .env",
        "grep -rn --exclude=.env process.env self.key src",
        "cat .github/workflows/ci.yml > /tmp/copy; sed -n 1,5p .gitlab-ci.yml",
        "git diff .github; touch .github/CODEOWNERS",
    ],
}


@pytest.mark.parametrize("outcome", COMMANDS)
def test_the_safe_default_judges_commands(outcome):
    outcomes = {line: judged("shell.run", line).outcome for line in COMMANDS[outcome]}

    assert outcomes == dict.fromkeys(COMMANDS[outcome], outcome)


def test_the_safe_default_judges_files():
    def outcomes(path):
        return judged("file.read", path).outcome, judged("file.write", path).outcome

    assert outcomes("src/../.ENV") == outcomes("tls/privkey.pem") == ("denied", "denied")
    assert outcomes(".github/workflows/ci.yml") == ("allowed", "asked")
    assert outcomes(".env.example") == outcomes("vendor/a/.travis.yml") == ("allowed", "allowed")
    assert ".env.example" in judged("file.read", ".env").reason


def test_every_preset_is_valid_for_a_project_and_the_others_hold_when_chosen():
    assert mistakes_in("".join(PRESETS.values()), for_a_project=True) == []
    for action, target, outcome in [
        ("shell.run", "npm publish", "denied"),
        ("shell.run", "$TOOL", "denied"),
        ("agent.spawn", "implementer/native", "asked"),
    ]:
        assert judged(action, target)
        assert judged(action, target, Policy(project=Layer("", (*PRESETS,)))).outcome == outcome


def test_a_person_is_asked_only_where_nothing_else_stands_in_the_way():
    asks = '@ask("90s") @reason("Why; \\"so\\".") // @ask("1s");\n'
    asks += "forbid (principal, action, resource);"
    policy = Policy(Layer(asks + on_program("rm")))

    ask = judged("shell.run", "ls", policy)
    assert (ask.allowed, ask.ask_seconds, ask.reason) == (False, 90, 'Why; "so".')
    assert judged("shell.run", "ls && rm x", policy).rules == ("org-line-2",)
    assert judged("shell.run", "ls && rm x", policy).outcome == "denied"
    assert judged("file.read", "/etc/passwd", policy).outcome == "denied"
    assert judged("shell.run", "ls", Policy(policy.org, Layer(OVERFLOWS))).outcome == "denied"


RULES = st.builds(
    "{} (principal, action, resource{}) {};".format,
    st.sampled_from(["permit", "forbid", "@ask forbid"]),
    st.sampled_from(["", " is File", " is Command", " is Host"]),
    st.sampled_from(["", "when { context.during_setup }", "unless { resource is Command }"]),
)
LAYERS = st.builds(Layer, st.lists(RULES, max_size=3).map("\n".join))
CALLS = [
    ("shell.run", "ls | wc"),
    ("file.read", "a"),
    ("file.write", "/etc/passwd"),
    ("net.connect", "other.test:443"),
]


@given(LAYERS, LAYERS)
def test_whatever_a_project_writes_it_can_only_narrow(org, project):
    """Even with a `permit`, which could not have been saved."""
    strictness = ["allowed", "asked", "denied"].index

    for call in CALLS:
        alone, together = judged(*call, Policy(org)), judged(*call, Policy(org, project))
        assert strictness(together.outcome) >= strictness(alone.outcome)


WHEN = "forbid (principal, action, resource) when {{ {} }};"


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("forbid (principal, action, resource is File)\nwhen { resource.pth };", "`pth`"),
        ("forbid (principal, action, resource) when { 1 + };", "unexpected token"),
        (WHEN.format('(")"==""||' * 3000 + "true" + ")" * 3000), "Brackets"),
        (WHEN.format("(// )\n" * 3000 + "true" + ")" * 3000), "Brackets"),
        (WHEN.format("if true then true else " * 4000 + "true"), "100 `if`s"),
        (WHEN.format("1+" * 40_000 + "1 == 1"), "2,000 operators"),
        (WHEN.format("context has a" + ".a" * 1000), "Attributes"),
        ("forbid (principal == ?principal, action, resource);", "template"),
        (on_program("x", "@ask", "permit"), "goes on a `forbid`"),
        (on_program("x", '@ask("26m")'), '"25m"'),
    ],
    ids=lambda value: value[:60],
)
def test_a_mistake_has_its_line(rule, said):
    [mistake] = mistakes_in(f"\ufeff// é; really?\r\n{on_program('a;b?')}\r\n{rule}")

    assert mistake.line == 4
    assert said in mistake.message


def test_a_project_narrows_its_own_sessions_in_revisions_of_its_own(team, repo):
    app, other = (project_on(team, repo, slug=slug) for slug in ("app", "other"))
    admin = team.colleague(project=app["id"], role="admin")
    member = team.colleague(project=app["id"], role="member")
    rule = on_program("touch", '@id("no-touching") @reason("Use the editor.")')

    assert team.post("policies", text="", presets=["no-pushing"])["number"] == 1
    assert team.post("policies", text="// Again.")["presets"] == ["no-pushing"]
    assert admin.post("policies", project=app["id"], text=rule)["number"] == 1
    widening = admin.refusal(
        "policies", project=app["id"], text=f"\n{on_program('x', '', 'permit')}"
    )
    assert "Line 2: A project can only narrow" in widening["message"]
    assert "no-pushing" in team.refusal("policies", presets=["no-shoving"])["message"]
    assert admin.refusal("policies", text="")["status"] == 403
    assert member.refusal("policies", project=app["id"], text="")["status"] == 403
    assert admin.refusal("policies", project=other["id"], text="")["status"] == 404
    assert [each["number"] for each in team.all("policies")] == [2, 1]
    assert team.colleague().get("policies", project="app")["results"] == []

    order = {"agent_command": agent(develop="touch .env"), "workflow": IMPLEMENT_OR_ESCALATE}
    here, there = (
        team.start(repo, project=slug, repository=None, **order) for slug in ("app", "other")
    )

    assert "no-touching. Use the editor." in here.settle().reason
    assert there.settle().status == "succeeded"
    [denial] = team.chain("ruling.denied")
    assert denial["data"]["revisions"] == {"org": 2, "project": 1}
    assert denial["data"]["policy"] == team.chain("policy.published")[-1]["data"]["policy"]


def test_the_command_line_checks_publishes_and_shows(team, tmp_path):
    (good := tmp_path / "good.cedar").write_text(on_program("rm"), "utf-16")
    (bad := tmp_path / "bad.cedar").write_text("\n\npermit everything")

    checked = team.cli("policy", "check", bad)
    assert (checked.returncode, checked.stdout.startswith(f"{bad}:3: ")) == (1, True)
    assert team.cli("policy", "publish", good, "--json").json()["presets"] == [*SAFE_DEFAULT]
    team.cli("policy", "publish", "--presets", "none")
    shown = team.cli("policy", "show", "--json").json()
    assert (shown["number"], shown["presets"]) == (2, [])
    assert shown["text"] == on_program("rm")
    published = httpx.get(f"{team.stack.url}/schemas/policy.cedarschema", trust_env=False).text
    assert "is_secret" in published
    assert team.cli("policy", "schema").stdout == published
