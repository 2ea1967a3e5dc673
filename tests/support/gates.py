"""Workflows that only ask people, and so need no agent."""

import json

from tests.support.agents import gate, workflow


def side_by_side(*branches, then=()):
    """Each of `branches` is one step. They start together, and are joined."""
    definition = json.loads(workflow(gate("all", "join"), *then))
    steps = definition["spec"]["steps"]
    steps[0]["next"] = [step["id"] for step in branches]
    steps[1:1] = [step | {"next": ["all"]} for step in branches]
    return json.dumps(definition)


LEGAL = gate("legal", prompt="Is the <b>licence</b> fine?", quorum=2)
MONEY = gate("money", prompt="May we spend it?", role="admin", timeoutSeconds=3600)
