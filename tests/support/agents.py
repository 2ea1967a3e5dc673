"""Shell scripts that act as agents, and short workflows to run them in."""

import json
import shlex
import sys
from itertools import pairwise

PYTHON = shlex.quote(sys.executable)


def verdict(word, summary="Done.", **data):
    result = json.dumps({"verdict": word, "summary": summary} | ({"data": data} if data else {}))
    return f'printf %s {shlex.quote(result)} > "$RENSEI_RESULT"; exit'


def agent(*, plan=":", develop="echo fixed >> fix.txt", review=":", **other_work):
    """Each stage passes, unless its script gives another verdict or exits."""
    stages = {"research": plan, "development": develop, "qa": review, **other_work}
    cases = "".join(f"{work_type})\n{script}\n;;\n" for work_type, script in stages.items())
    return f'case "$RENSEI_WORK_TYPE" in\n{cases}esac\n{verdict("passed")}'


def python(source):
    return f"{PYTHON} -c {shlex.quote(source)}"


def call(url, body, *, headers="{}"):
    """Post from inside the sandbox, and print the status and the reply. `url` may use `env`."""
    return python(
        "import urllib.request as u; from os import environ as env\n"
        f"headers = {{'Authorization': 'Bearer ' + env['RENSEI_TOKEN'], **{headers}}}\n"
        "headers['Content-Type'] = 'application/json'\n"
        f"try: reply = u.urlopen(u.Request({url}, {json.dumps(body).encode()!r}, headers))\n"
        "except u.HTTPError as error: reply = error\n"
        "print(reply.status, reply.read().decode())"
    )


def workflow(*steps, aside=(), groups=None, inputs=None):
    """These steps in a row, and those `aside` for their branches to lead to. JSON is YAML."""
    start = {"id": "start", "type": "trigger", "config": {"triggerId": "by_hand"}}
    steps = [dict(each) for each in (start, *steps)]
    for each, following in pairwise(steps):
        if following["id"] != "escalate":
            each.setdefault("next", [following["id"]])
    return json.dumps(
        {
            "apiVersion": "workflow/v1",
            "kind": "WorkflowDefinition",
            "metadata": {"name": "short"},
            "triggers": [{"id": "by_hand", "kind": "manual", "config": {"inputs": inputs or {}}}],
            "spec": {"steps": [*steps, *aside], "groups": groups or {}},
        }
    )


def step(name, kind, *, branches=None, **config):
    return {"id": name, "type": kind, "config": config, "branches": branches or {}}


def gate(name, kind="approval", *, branches=None, **config):
    settings = {"gateType": kind, **config}
    return {"id": name, "type": "gate", "gateConfig": settings, "branches": branches or {}}


def action(name, verb, *, branches=None, **config):
    return step(name, "action", branches=branches, action=verb, **config)


def implement(**config):
    return action("implement", "agent.invoke", **{"card": "implementer", **config})


ESCALATE = {"id": "escalate", "type": "gate", "gateConfig": {"gateType": "escalation"}}
ONLY_IMPLEMENT = workflow(implement())
IMPLEMENT_OR_ESCALATE = workflow(implement(branches={"blocked": "escalate"}), ESCALATE)
ONLY_TEST = workflow(action("test", "repo.test"))
IMPLEMENT_AND_TEST = workflow(implement(), action("test", "repo.test"))


class Latch:
    """Holds a script in a sandbox until the test lets it go on."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.toolchain = {"paths": [str(folder)]}

    def hold(self, name="it"):
        return f"echo holding; while [ ! -e {self.folder / name} ]; do sleep 0.1; done"

    def release(self, name="it"):
        (self.folder / name).touch()
