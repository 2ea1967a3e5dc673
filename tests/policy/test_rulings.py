from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.policy.judge import judge
from apps.policy.layers import Layer, Policy
from apps.policy.vocabulary import Caller
from apps.runner.protocol import ToolCall
from apps.runner.tools.platform import PlatformClient, ToolError
from tests.support.agents import IMPLEMENT_OR_ESCALATE, agent

DEVELOPER = Caller(
    "s", "p", "app", "development", "native", True, ["write"], ["mirror.test:443"], [], []
)
OVERFLOWS = "forbid (principal is Session, action, resource) when { 9223372036854775807 + 1 > 0 };"


def allowed(action, target, *, tool="", caller=DEVELOPER, policy="", during_setup=False):
    call = ToolCall(action, target, tool)
    return judge(caller, call, policy=Policy(Layer(policy)), during_setup=during_setup).allowed


def test_a_forbidden_command_never_starts(team, repo):
    rule = 'forbid (principal, action, resource is Command) when { resource.text like "*curl*" };'
    team.post("policies", text=f'\ufeff@id("no-curl")\r\n{rule}')
    script = agent(develop="echo started; touch marker; : curl")

    run = team.run(repo, agent_command=script, workflow=IMPLEMENT_OR_ESCALATE)

    session = run.session()
    assert (run.status, run.head_sha, session["output"]) == ("escalated", None, "")
    assert (session["state"], session["ruled_on"]) == ("blocked", "whole_command")
    [denial] = team.chain("ruling.denied")
    assert denial["data"]["rules"] == ["no-curl"]
    assert denial["data"]["policy"] == team.chain("policy.published")[0]["data"]["policy"]

    team.post("policies", text="")
    assert run.retry().settle().status == "succeeded"


def test_a_rule_that_errors_denies_where_cedar_alone_would_allow(team, repo):
    team.post("policies", text=OVERFLOWS)

    run = team.run(repo, workflow=IMPLEMENT_OR_ESCALATE)

    assert (run.status, run.head_sha) == ("escalated", None)
    assert "could not be evaluated" in run.reason


@pytest.mark.parametrize(
    "text",
    [
        "permit everything",
        "forbid (principal, action, resource is File) when { resource.pth == 1 };",
        "permit (principal, action, resource) when { " + "(" * 5000 + "true" + ")" * 5000 + " };",
        "//" + "x" * 100_000,
    ],
    ids=["syntax", "attribute", "nesting", "size"],
)
def test_a_policy_that_is_not_valid_is_never_put_in_force(team, text):
    assert team.refusal("policies", text=text)["status"] == 400
    assert team.all("policies") == []


def test_the_baseline_allows_the_work_and_little_else():
    reviewer = replace(DEVELOPER, work_type="qa")

    assert allowed("file.write", "src/app.py", tool="write")
    assert not allowed("file.write", "src/app.py", tool="write", caller=reviewer)
    assert not allowed("shell.run", "ls", tool="run")
    assert allowed("file.read", "/run/rensei/in/ticket.md")
    assert not allowed("file.read", "/run/rensei/in/../../../etc/passwd")
    assert not allowed("file.delete", "src/app.py")
    assert not allowed("mcp.call", "elsewhere/finish")
    assert allowed("net.connect", "mirror.test:443", during_setup=True)
    assert not allowed("net.connect", "mirror.test:443")
    assert not allowed("net.connect", "other.test:443", during_setup=True)


@given(st.lists(st.sampled_from(["..", ".", "src", ""]), max_size=8))
def test_a_path_may_be_written_only_if_it_stays_in_the_tree(parts):
    depths = [0]
    for part in parts:
        depths.append(depths[-1] + {"..": -1, "src": 1}.get(part, 0))

    assert allowed("file.write", "/".join([".", *parts, "file"])) == (min(depths) == 0)


@pytest.mark.parametrize(
    "answer",
    [(200, {"allowed": "yes"}), (200, {"allowed": 1}), (200, {}), (500, {"allowed": True})],
)
def test_the_native_agent_takes_only_a_plain_yes(serve, answer):
    server = serve()
    server.respond = lambda request: answer
    platform = PlatformClient(ruling_url=server.url, mcp_url=server.url, token="token")

    with pytest.raises(ToolError, match="nothing was done"):
        platform.require(ToolCall("file.read", "README.md", "read"))
