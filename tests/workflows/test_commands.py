"""`repo.run`."""

import pytest

from tests.support.agents import action, workflow

SHELL_SYNTAX = "$(touch x); \"' `touch x`"


def test_a_value_reaches_the_command_as_text_and_a_test_secret_does_not(team, repo):
    team.post("secrets", name="payments", value="a-long-test-secret")
    team.cli(
        "environment", "--repo", str(repo), "--file", "-", stdin="test_secrets: {KEY: payments}"
    )
    show = 'printf "%s|%s|" "$TITLE" "${KEY-unset}"; ls'
    steps = workflow(
        action("show", "repo.run", command=show, env={"TITLE": "{{ trigger.data.ticket.title }}"}),
        action(
            "fail",
            "repo.run",
            command='echo "$SAID"; exit 3',
            env={"SAID": "{{ nodes.show.output.summary }}"},
        ),
    )

    run = team.run(repo, title=SHELL_SYNTAX, workflow=steps, test_command=None)

    assert team.all("environments")[0]["test_secrets"] == {"KEY": "payments"}
    assert run.way == ["show:passed", "fail:failed"]
    assert run.reason == f"The command failed with exit code 3: {SHELL_SYNTAX}|unset|README.md"
    assert len(run.sessions("fail")) == 1


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"BASH_ENV": "{{ run.branch }}"}, "the shell acts on `BASH_ENV`"),
        ({"LD_PRELOAD": "x"}, "the loader acts on `LD_PRELOAD`"),
        ({"RENSEI_TOKEN": "x"}, "Rensei acts on `RENSEI_TOKEN`"),
        ({"A=B": "{{ run.branch }}"}, "is no name"),
        ("{{ trigger.data }}", "name out"),
    ],
)
def test_a_name_that_something_acts_on_does_not_compile(team, repo, env, words):
    steps = workflow(action("show", "repo.run", command="true", env=env))

    assert words in str(team.refusal("runs", **team.order(repo, workflow=steps)))
