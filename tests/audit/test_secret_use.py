import json
from collections import Counter

import httpx

from tests.integrations.connected import Connected
from tests.support.agents import action, agent, workflow
from tests.support.furnished import source
from tests.support.workflows import deploy, project_on

VALUE = "hunter2-hunter2"


def uses(team):
    entries = team.chain("secret.used")
    return [(e["actor"], e["data"]["secret"], e["data"]["purpose"]) for e in entries]


def test_each_session_names_the_secrets_that_go_out_for_it(team, repo, model, serve):
    for name in ("for-tests", "for-registry", "unused"):
        team.post("secrets", name=name, value=f"{VALUE}-{name}")
    registries = [{"url": serve().url, "secret": "for-registry"}]
    project_on(team, repo, test_secrets={"TOKEN": "for-tests"}, registries=registries)
    steps = action("plan", "agent.invoke", card="planner"), action("test", "repo.test")

    run = team.run(repo, workflow=workflow(*steps), model=model.choice(), agent_command=agent())

    planner, tests = (f"session:{run.session(node)['id']}" for node in ("plan", "test"))
    key = next(each["secret_name"] for each in team.all("profiles") if each["org"])
    assert uses(team) == [
        (planner, "for-registry", "registry"),
        (planner, key, "model"),
        (tests, "for-registry", "registry"),
        (tests, "for-tests", "tests"),
    ]
    chain = json.dumps(team.chain())
    assert VALUE not in chain
    assert model.key not in chain


def test_what_is_in_constant_use_is_named_once_an_hour(team, repo, stand_in):
    deploy(team, project_on(team, repo), source(1))
    trigger = next(each for each in team.all("triggers") if each["url"])
    secret = team.post(f"triggers/{trigger['id']}/secret")["secret"]

    def deliver(token):
        headers = {"Authorization": f"Bearer {token}", "X-GitHub-Event": "ping"}
        return httpx.post(trigger["url"], headers=headers, json={}, trust_env=False).status_code

    assert (deliver("wrong"), uses(team)) == (401, [])
    assert {deliver(secret) for _ in range(5)} == {202}
    connected = Connected(team, forge := stand_in("gitlab"), webhooks=False)
    for _ in range(5):
        team.get(f"connections/{connected.id}/places")

    counted = Counter(uses(team))
    assert counted.keys() == {
        (f"trigger:{trigger['id']}", "trigger:hook", "webhook"),
        (f"connection:{connected.id}", "connection:gitlab", "service"),
    }
    assert max(counted.values()) < 5 < len(forge.calls)  # Two processes, and perhaps two hours.
