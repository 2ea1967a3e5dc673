"""What a script is made of."""

from dataclasses import dataclass, field
from typing import Any

from rensei.demo.sample import TEST_COMMAND


@dataclass(frozen=True)
class Turn:
    says: str
    tool: str
    arguments: dict[str, Any]
    cue: str = ""
    """Words in a message. The model waits for them, and an answer goes to that message's task."""
    meanwhile: dict[str, str] = field(default_factory=dict)
    """What it says as it waits, by words in the latest message."""


def call(says: str, tool: str, *, cue: str = "", **arguments: Any) -> Turn:
    return Turn(says, tool, arguments, cue)


def edit(says: str, path: str, old: str, new: str) -> Turn:
    return call(says, "edit", path=path, old=old, new=new)


def finish(summary: str) -> Turn:
    return call("", "finish", verdict="passed", summary=summary)


def run_the_tests(says: str = "Now the tests.") -> Turn:
    return call(says, "run", command=TEST_COMMAND)


def plan(says: str, *steps: tuple[str, str, str]) -> Turn:
    """Each step is what it does, the files that it reads, and those that it writes."""
    spelt_out = [
        {"description": description, "inputs": inputs.split(), "outputs": outputs.split()}
        for description, inputs, outputs in [*steps, ("Run the tests.", "", "")]
    ]
    return call(says, "submit_plan", steps=spelt_out)


def verify_and_finish(summary: str, *, says: str = "Now the tests.", only: str = "") -> list[Turn]:
    narrower = {"command": f"{TEST_COMMAND} -k {only}"} if only else {}
    return [
        call(says, "advance_phase", to="verify", **narrower),
        call("", "advance_phase", to="complete"),
        finish(summary),
    ]


AFTER_A_REQUEST = [
    call("", "read", path="paging.py"),
    plan("", ("Read the module.", "paging.py", ""), ("Add a line.", "paging.py", "paging.py")),
    call(
        "A script cannot read your request, so this only adds a line.",
        "run",
        command="echo '# Changed on request.' >> paging.py",
    ),
    *verify_and_finish(
        "The scripted model cannot follow a request. It added a comment, to show the way."
    ),
]
