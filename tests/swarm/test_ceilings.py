import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from apps.agents.selectors import card_named
from apps.core.errors import Problem
from apps.runner.tools.names import with_equivalents
from apps.swarm import selectors
from apps.swarm.callers import Caller
from apps.swarm.ceiling import CAPABILITIES, QUANTITIES, Ceiling, Grant, OverCeiling
from apps.swarm.requests import ChildRequest
from apps.swarm.spawning import dispatch_child
from tests.support.agents import ONLY_IMPLEMENT, action, workflow
from tests.support.repos import Repo
from tests.support.swarm import WAITS_FOR_EVER, project_of, script
from tests.swarm.pools import with_a_pool_of

HOSTS = ["a.example:443", "b.example:443", "c.example:443"]
MODELS = ["small", "large"]
TOOLS = ["read", "edit", "run", "dispatch_child", "a2a_inbox"]


def add_models(team):
    for name in MODELS:
        team.post("profiles", name=name, provider="openai", model=name, auth_mode="none")


@pytest.fixture
def project(team, repo):
    return project_of(team, repo, hosts=HOSTS)


def test_every_child_asks_for_another_and_is_refused_at_the_ceiling(team, repo):
    breeder = script("""
        child = tool("dispatch_child", goal="Do as I do.", test=False)
        finish(child if "code" in child else ended(child["handle"])["summary"], "blocked")
    """)

    run = team.run(repo, agent_command=breeder, workflow=ONLY_IMPLEMENT)

    assert [each["depth"] for each in team.get("agents", run=run.id)["results"]] == [0, 1, 2]
    last = team.get("agents", run=run.id)["results"][-1]
    refusal = json.loads(team.get(f"sessions/{last['session']}")["summary"])
    assert (refusal["code"], refusal["scope"]) == ("depth_exhausted", "default")
    assert "spawn limit" in refusal["remedy"]
    assert [entry["data"]["code"] for entry in team.chain("request.refused")] == ["depth_exhausted"]


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_a_limit_of_zero_means_none(team, lead, quantity):
    team.post("spawn-limits", **{quantity: 0})

    refusal = lead.refused("dispatch_child", goal="Anything.", command="true")

    assert (refusal["code"], refusal["scope"]) == (f"{quantity}_exhausted", "org")


def test_too_large_a_quantity_is_clamped_with_a_note(team, coordinator):
    lead = with_a_pool_of(0, coordinator(seconds=120))
    team.post("spawn-limits", project=team.all("projects")[0]["id"], children=12)

    child = lead.dispatch("greedy", "true", timeout_seconds=9999, max_children=50, max_subtree=3)

    assert child["notes"] == [
        "children is clamped from 50 to 12 by project.",
        "seconds is clamped from 9999 to 120 by key:laptop.",
    ]
    assert [child["ceiling"][name] for name in ("children", "seconds", "subtree")] == [12, 120, 3]


def test_an_ungranted_capability_is_refused_by_name(team, repo, coordinator, tmp_path):
    add_models(team)
    project_id = team.all("projects")[0]["id"]
    team.post("repositories", project=project_id, location=str(Repo(tmp_path / "other")))
    team.post("spawn-limits", models=["small"])
    limits = {"tools": ["read", "search", "run"], "hosts": HOSTS[:1], "repositories": [str(repo)]}
    lead = coordinator(**limits)

    def refusal(**request):
        usual = {"goal": "Look.", "card": "reviewer", "command": "true"}
        found = lead.refused("dispatch_child", **usual | request)
        return found["code"], found["scope"]

    assert refusal(card="implementer") == ("tool_not_granted", "key:laptop")
    assert refusal(card="branch-reviewer", tools=["edit"])[0] == "tool_not_granted"
    assert refusal(tools=["read"]) == ("tool_not_granted", "agent")
    assert refusal(hosts=HOSTS[1:2]) == ("host_not_granted", "key:laptop")
    assert refusal(model="large") == ("model_not_granted", "org")
    assert refusal(repository="other") == ("repository_not_granted", "key:laptop")
    assert refusal(pool="unsandboxed") == ("pool_not_granted", "key:laptop")
    assert team.all("sessions") == []


def test_a_limit_of_the_basic_tools_still_lets_an_implementer_work(coordinator):
    lead = coordinator(tools=["read", "search", "edit", "write", "run"])

    child = lead.dispatch("basic", "true")

    assert {"edit_file", "run_command"} <= set(child["ceiling"]["tools"])
    assert "edit_entity" not in child["ceiling"]["tools"]


def test_a_child_is_held_to_what_it_was_granted(lead):
    child = script("""
        def allowed(host):
            call = json.dumps({"action": "net.connect", "target": host}).encode()
            reply = urllib.request.urlopen(os.environ["RENSEI_RULING_URL"], call)
            return json.load(reply)["allowed"]
        hosts = [allowed(f"{name}.example:443") for name in "ab"]
        finish([hosts, tool("dispatch_child", goal="More.")["code"]])
    """)

    lead.dispatch("narrow", child, tools=["run"], hosts=HOSTS[:1])

    assert json.loads(lead.ended("narrow")["summary"]) == [[True, False], "denied"]


def test_a_planner_cannot_have_a_child_write_for_it(team, repo):
    planner = script("""
        finish(tool("dispatch_child", goal="Write.", card="implementer", tools=["run"]))
    """)

    run = team.run(
        repo,
        agent_command=planner,
        workflow=workflow(action("plan", "agent.invoke", card="planner")),
    )

    refusal = json.loads(run.session()["summary"])
    assert (refusal["code"], refusal["scope"]) == ("work_type_not_granted", "stage:plan")


def test_a_childs_card_cannot_sign_in_to_a_plugin_as_someone_else(team, lead):
    for name in ("reader", "admin"):
        plugin = {"kind": "mcp", "name": "wiki", "url": "https://wiki.example", "secret_name": name}
        team.post("cards", name=name, plugins=[plugin], work_type="qa", system_prompt="Look.")
    with team.inside():
        held = frozenset(server.fingerprint for server in card_named("reader").mcp_servers)
        grants = [Grant(scope="stage:read", plugins=held).model_dump(mode="json")]
        selectors.agents().filter(handle=lead.handle).update(grants=grants)

    assert lead.refused("dispatch_child", goal="Go.", card="admin")["code"] == "plugin_not_granted"
    assert lead.refused("dispatch_child", goal="Go.", card="reader")["code"] == "no_model"


def test_the_policy_rules_on_each_dispatch_at_both_doors(team, repo, lead):
    team.post("policies", text='forbid (principal, action, resource == Child::"planner/command");')
    inside = script('finish(tool("dispatch_child", goal="Plan.", card="planner"), "blocked")')

    outside = lead.refused("dispatch_child", goal="Plan.", card="planner", command="true")
    run = team.run(repo, agent_command=inside, workflow=ONLY_IMPLEMENT)

    assert outside["code"] == json.loads(run.session()["summary"])["code"] == "denied"
    assert [entry["data"]["action"] for entry in team.chain("ruling.denied")] == ["agent.spawn"] * 2


def test_a_rule_against_steering_holds_for_a_message_on_the_childs_task(team, lead):
    team.post(
        "policies", text='forbid (principal, action, resource == Tool::"rensei/steer_child");'
    )
    child = with_a_pool_of(0, lead).dispatch("child", "true")

    refusal = lead.refused("a2a_send_message", task_id=child["task_id"], text="Do more.")

    assert refusal["code"] == "denied"


@pytest.mark.usefixtures("no_phases")
def test_the_whole_tree_spends_one_budget(team, repo, model, coordinator):
    team.run(repo, model=model.choice(), workflow=workflow(action("test", "repo.test")))
    lead = coordinator(budget_tokens=2000)

    for name in ("first", "second"):
        lead.dispatch_child(goal="Finish.", name=name)
        assert lead.ended(name)["state"] == "passed"

    assert lead.get_session_receipt(session_id="first")["tokens"] == 1100
    assert lead.get_session_receipt()["tokens"] == 2200
    assert lead.refused("dispatch_child", goal="One more.")["code"] == "budget_exhausted"


def test_children_count_as_their_tickets_sessions(team, repo, project):
    team.patch(f"projects/{team.all('projects')[0]['id']}", sessions_per_ticket=2)
    parent = script(f"""
        tool("dispatch_child", goal="One.", command={WAITS_FOR_EVER!r})
        finish(tool("dispatch_child", goal="Two."), "blocked")
    """)

    run = team.run(repo, agent_command=parent, workflow=ONLY_IMPLEMENT)

    refusal = json.loads(run.session()["summary"])
    assert (refusal["code"], refusal["scope"]) == ("subtree_exhausted", "ticket")


def test_a_key_gets_back_the_place_of_a_child_that_has_ended(coordinator):
    lead = with_a_pool_of(0, coordinator(children=1))
    lead.dispatch("first", "true")

    full = lead.refused("dispatch_child", goal="Second.", command="true")
    lead.cancel_session(session_id="first")
    lead.ended("first")

    assert full["code"] == "children_exhausted"
    assert lead.dispatch("first", "true")["handle"].startswith("first-2.")


def some_of(names):
    return st.none() | st.lists(st.sampled_from(names), unique=True)


amounts = st.none() | st.integers(0, 6)
wishes = st.fixed_dictionaries(
    {},
    optional={
        "card": st.sampled_from(["implementer", "planner", "coordinator"]),
        "tools": some_of(TOOLS).map(lambda names: names and [*names, "dispatch_child"]),
        "hosts": some_of(HOSTS),
        "models": some_of(MODELS),
        "model": st.sampled_from(MODELS),
        "pool": st.sampled_from(["local", "unsandboxed"]),
        "timeout_seconds": st.integers(1, 9000),
        "max_depth": amounts,
        "max_children": amounts,
        "max_subtree": amounts,
    },
)


def holdings(session):
    """What a session can really do, from the record that it is run and ruled by."""
    return {
        "tools": set(with_equivalents(session.tools)) - {"finish"},
        "hosts": set(session.context.provisions["declared"]["hosts"]),
        "pools": {session.pool.name},
        "repositories": {session.repository.location},
        "work_types": {session.work_type},
    }


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(spawns=st.lists(st.tuples(st.integers(0, 2), wishes), min_size=4, max_size=9))
@example(spawns=[(0, {"hosts": []}), (0, {"hosts": HOSTS}), (0, {}), (0, {"max_depth": 6})])
@example(spawns=[(0, {"models": ["small"]}), (0, {"model": "large"}), (0, {"models": MODELS})])
@example(spawns=[(0, {"max_subtree": 1, "timeout_seconds": 5}), (0, {}), (0, {}), (1, {})])
def test_no_sequence_of_spawns_yields_a_child_with_more_than_an_ancestor(team, coordinator, spawns):
    if not team.all("spawn-limits"):
        add_models(team)
        team.post("assignments", arms=[{"profile": name} for name in MODELS])
        team.post("spawn-limits", depth=4, children=3, subtree=7)
    lead = with_a_pool_of(0, coordinator())
    with team.inside():
        swarm = [selectors.agents().get(handle=lead.handle)]
        for back, wish in spawns:
            with suppress(Problem):
                parent = Caller(swarm[max(0, len(swarm) - 1 - back)])
                swarm.append(dispatch_child(ChildRequest(goal="Go.", **wish), actor=parent).child)

        for elder in swarm:
            beneath = [each for each in swarm if elder.id in each.ancestors]
            most = selectors.ceiling_of(elder).as_limits()
            assert len(beneath) <= most.subtree
            assert sum(each.parent_id == elder.id for each in beneath) <= most.children
            for child in beneath:
                assert_within(child, elder, most)


def assert_within(child, elder, most):
    session = child.session
    assert_no_more(selectors.ceiling_of(child).as_limits(), most)
    assert (child.depth <= most.depth, session.budget_id) == (True, elder.budget_id)
    assert most.models is None or session.model["profile"] in most.models
    if elder.session:
        held, elders = holdings(session), holdings(elder.session)
        assert session.timeout_seconds <= elder.session.timeout_seconds
        assert all(held[name] <= elders[name] for name in held.keys() - {"work_types"})
        assert session.work_type != "development" or elder.session.work_type == "development"


grants = st.builds(
    Grant,
    scope=st.sampled_from(["org", "project", "agent"]),
    **dict.fromkeys(QUANTITIES, amounts),
    **dict.fromkeys(CAPABILITIES, st.none() | st.frozensets(st.sampled_from("ab"))),
)


@given(stored=st.lists(grants, max_size=2), asked=st.lists(grants, max_size=6))
def test_whatever_is_asked_a_ceiling_only_narrows(stored, asked):
    ceiling = Ceiling.under(stored, [])
    for wish in asked:
        with suppress(OverCeiling):
            grant, notes = ceiling.narrowed(wish)
            assert_no_more(grant, ceiling.as_limits())
            assert_no_more(ceiling.and_then(grant).as_limits(), ceiling.as_limits())
            assert bool(notes) == (grant != wish)
            ceiling = ceiling.and_then(grant)


def assert_no_more(limits, most):
    for name in (*QUANTITIES, *CAPABILITIES):
        own, elders = getattr(limits, name), getattr(most, name)
        if name == "tools":
            own, elders = (each and set(with_equivalents(each)) for each in (own, elders))
        inherits = own is None and isinstance(limits, Grant)
        assert inherits or elders is None or own <= elders
