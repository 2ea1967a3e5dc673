import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.policy.shell import Simple, read_line
from tests.support.agents import IMPLEMENT_OR_ESCALATE, agent

HIDING_PLACES = [
    "true && {}",
    "false || {}",
    "echo x | {}",
    "echo $( {} )",
    'echo "$( {} )"',
    "cat <( {} )",
    "( {} )",
    "{{ {}; }}",
    "if true; then {}; fi",
    "for x in 1; do {}; done",
    "case a in a) {};; esac",
    "f() {{ {}; }}; f",
    "x=$( {} )",
    "export x=$( {} )",
    "echo ${{x:-$( {} )}}",
    "[[ -n $( {} ) ]]",
    "echo >/dev/null$( {} )",
    "cat <<END\n$( {} )\nEND\ntrue",
    "true\n{}",
]
WRAPPERS = ["", "A=1 ", "env -u X B=2 ", "timeout -k 1 5 ", "nice -n 1 ", "command ", "xargs -n 1 "]
SPELLINGS = ["curl", "'curl'", '"cu"rl', "c\\url", "./curl", "$TOOL", "cu*l", "cu\\\nrl", "{curl,}"]


def commands_in(line):
    return read_line(line).commands


def is_caught(line):
    return any(each.program == "curl" or not each.parsed for each in commands_in(line))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a `curl` of our own, which only notes that it ran."""
    folder = tmp_path_factory.mktemp("shell")
    (folder / "curl").write_text("#!/bin/sh\n: > ran\n")
    (folder / "curl").chmod(0o755)
    return folder


lines = st.recursive(
    st.builds("{}{} x".format, st.sampled_from(WRAPPERS), st.sampled_from(SPELLINGS)),
    lambda inner: (
        st.builds(str.format, st.sampled_from(HIDING_PLACES), inner)
        | st.builds("{} {}".format, st.sampled_from(["bash -ec", "eval"]), inner.map(shlex.quote))
    ),
    max_leaves=4,
)


@given(lines)
def test_whenever_bash_runs_a_program_the_policy_sees_it_or_is_told_that_it_cannot(folder, line):
    (folder / "ran").unlink(missing_ok=True)
    shell = {"PATH": f"{folder}:/usr/bin:/bin", "TOOL": "curl"}

    subprocess.run(["bash", "-c", line], cwd=folder, env=shell, input=b"", capture_output=True)

    assert is_caught(line) or not (folder / "ran").exists()


@pytest.mark.parametrize(
    "place", [*HIDING_PLACES, "echo `{}`", r"find . -exec {} \;", "sh -c '{}'"]
)
def test_a_program_is_found_by_name_wherever_it_stands(place):
    commands = commands_in(place.format("/usr/bin/curl -s x"))

    assert any(each.program == "curl" and each.arguments[:2] == ("-s", "x") for each in commands)
    assert all(each.parsed for each in commands)


@pytest.mark.parametrize(
    "line",
    [
        "echo curl | sh",
        "sh script.sh",
        'eval "$x"',
        "$(echo curl) x",
        "env -S 'curl x'",
        "env " + "--a " * 7000 + "curl",
        "cat <<END\n`curl x`\nEND",
        "echo `echo \\`curl x\\``",
        "if then (",
        "; ".join(f"echo {number}" for number in range(300)),
        "eval " * 5000,
        "$(" * 9999 + ")" * 9999,
        "echo " + "x" * 30_000,
        "a|" * 14_000,
        "a=(" * 9000,
        "find -exec " * 2000,
    ],
    ids=range(16),
)
def test_what_cannot_be_told_from_the_text_is_marked(line):
    assert not all(each.parsed for each in commands_in(line))


def test_a_mention_is_not_a_call():
    line = "echo curl; grep -r 'curl x' . # curl\ncommand -v curl; cat <<'END'\n$(curl) `curl`\nEND"

    assert not is_caught(line)


def test_a_long_line_in_any_script_is_read_whole():
    words = tuple(f"語{number}" for number in range(2000))

    assert commands_in(f"echo {' '.join(words)}") == [Simple("echo", words)]


def test_an_argument_is_seen_behind_a_redirect():
    assert commands_in("true | git >log push")[1].arguments == ("push",)


def test_a_rule_on_a_program_stops_a_line_that_hides_it(team, repo):
    team.post(
        "policies",
        text="""@id("no-pushing") forbid (principal, action, resource is Command)
                when { resource.program == "git" && resource.arguments.contains("push") };""",
    )
    script = agent(develop='touch x && echo "$(git -C . push)" | cat')

    run = team.run(repo, agent_command=script, workflow=IMPLEMENT_OR_ESCALATE)

    assert (run.status, run.head_sha) == ("escalated", None)
    assert "no-pushing" in run.reason
