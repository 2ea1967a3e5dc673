import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.workflows.language.compiler import compile_workflow
from apps.workflows.language.mistakes import BadFile
from apps.workflows.language.source import template
from tests.support.agents import action, agent, implement, workflow

FIX_UNTIL_GREEN = """\
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: fix-until-green}
triggers:
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: assigned}, next: [implement]}
    - id: implement
      type: action
      config: {action: agent.invoke, card: implementer, repo: {$ref: project.repo}}
      branches: {passed: test, failed: retry, blocked: escalate}
    - id: test
      type: action
      config: {action: repo.test, commit: "{{ nodes.implement.output.head_sha }}"}
      branches: {passed: open_pr, failed: retry}
    - {id: retry, type: loop, config: {maxRetries: 2}, branches: {again: implement, exhausted: escalate}}
    - {id: open_pr, type: action, config: {action: pr.open}}
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
"""  # noqa: E501


def test_a_users_own_workflow_decides_which_stages_run(team, repo):
    script = agent(develop='echo "$RENSEI_ATTEMPT" > n')

    run = team.run(repo, workflow=FIX_UNTIL_GREEN, agent_command=script, test_command="grep 2 n")

    assert run.status == "succeeded"
    assert run.way[1:] == ["test:failed", "implement:passed", "test:passed", "open_pr:opened"]
    assert (run.merge_sha, repo.read("n", run.branch)) == (None, "2")


def test_a_tickets_text_is_never_read_as_an_expression(team, repo):
    steps = workflow(implement(prompt="Work on {{ trigger.data.ticket.title }} ({{ 1 + 1 }})."))

    run = team.run(repo, title="{{ 6 * 7 }}", workflow=steps)

    assert "Work on {{ 6 * 7 }} (2)." in run.session()["given"]["prompt"]


def test_an_expression_with_no_value_fails_the_run_by_name(team, repo):
    steps = workflow(action("test", "repo.test", commit="{{ trigger.data.commit }}"))

    run = team.run(repo, workflow=steps)

    assert run.status == "failed"
    assert "{{ trigger.data.commit }} has no value" in run.reason


def test_the_template_can_be_printed_and_checked_with_no_server(new_stack, tmp_path):
    offline = new_stack()
    text = offline.cli("workflow", "template").stdout
    (tmp_path / "saved.yaml").write_text(text, "utf-16", newline="\r\n")

    graph = offline.cli("workflow", "check", tmp_path / "saved.yaml", "--json").json()

    assert {"from": "signoff", "on": "rejected", "to": "retry"} in graph["edges"]
    assert "ticket" in offline.cli("workflow", "template", "nope").complaint
    assert "Line 1" in offline.cli("workflow", "check", "-", stdin="[]").complaint
    assert not offline.home.exists()


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("passed: test,", "passed: tset,", 12, "no step tset"),
        ("passed: test,", "pased: test,", 12, "never ends `pased`"),
        ("open_pr, failed: retry", "open_pr, failed: implement", 9, "could run for ever"),
        ("exhausted: escalate", "exhausted: implement", 9, "could run for ever"),
        ("action: pr.open", "action: pr.shut", 18, "no action pr.shut"),
        ("maxRetries: 2", "maxRetry: 2", 17, "`maxRetry` is not a setting"),
        ("maxRetries: 2", "maxRetries: -1", 17, "greater than or equal to 0"),
        ("nodes.implement", "nodes.build", 15, "no step build"),
        ("nodes.implement.output", "nodes.implement..", 15, "not a CEL expression"),
        ("project.repo", "project.other", 11, "project.repo"),
        ("id: open_pr", "id: test", 18, "Two steps"),
        ("passed: open_pr, ", "", 18, "Nothing leads to open_pr"),
        ("triggerId: assigned", "triggerId: other", 8, "no trigger other"),
        ("type: loop", "type: group", 17, "'loop'"),
        ("kind: WorkflowDefinition", "kind: a: b", 2, "not valid YAML"),
        ("kind: WorkflowDefinition", "apiVersion: twice", 2, "duplicate key"),
        ("kind: WorkflowDefinition", "kind: !!python/name:os.system", 2, "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, line, said):
    with pytest.raises(BadFile) as raised:
        compile_workflow(FIX_UNTIL_GREEN.replace(old, new))

    assert raised.value.mistakes[0].line == line
    assert said in raised.value.message


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: " + "[" * 5000, "nested"),
        (ALIAS_BOMB, "values"),
        ("a: &a [*a]", "values"),
        ("#" * 300_000, "characters"),
    ],
    ids=["deep", "aliases", "endless", "long"],
)
def test_a_file_past_a_limit_is_refused(text, said):
    with pytest.raises(BadFile, match=said):
        compile_workflow(text)


@given(st.integers(0, len(FIX_UNTIL_GREEN)), st.integers(0, 30), st.text("\n\t :-{}[]&*!|'#?a1"))
def test_any_edit_compiles_or_is_refused_with_a_line(start, length, inserted):
    text = FIX_UNTIL_GREEN[:start] + inserted + FIX_UNTIL_GREEN[start + length :]
    try:
        graph = compile_workflow(text)
    except BadFile as mistake:
        line = mistake.mistakes[0].line
        assert 1 <= line <= text.count("\n") + 1
    else:
        assert all(set(node.targets()) <= set(graph.nodes) for node in graph.nodes.values())


def test_a_byte_order_mark_and_windows_line_ends_change_nothing():
    text = template("ticket")

    assert compile_workflow("\ufeff" + text.replace("\n", "\r\n")) == compile_workflow(text)
