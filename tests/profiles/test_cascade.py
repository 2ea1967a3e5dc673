from apps.core.tenancy import across_orgs
from apps.profiles.models import Assignment
from tests.support.agents import ONLY_IMPLEMENT, action, agent, implement, workflow


def arms(name):
    return [{"harness": "command", "command": agent(develop=f"echo {name} | tee x")}]


def winner(team, repo, **order):
    session = team.run(repo, **{"agent_command": None, "workflow": ONLY_IMPLEMENT, **order})
    return session.session()["routing"]["scope"], session.session()["output"].strip()


def test_the_nearest_scope_wins_from_the_next_run_on(team, repo):
    project = team.post("projects", name="App", slug="app")["id"]
    repository = team.post("repositories", project=project, location=str(repo))["id"]
    [environment] = team.all("environments")
    team.patch(f"environments/{environment['id']}", repository=repository)

    team.post("assignments", arms=arms("org"))
    team.post("assignments", work_type="qa", arms=arms("org qa"))
    assert winner(team, repo) == ("org", "org")

    team.post("assignments", work_type="development", arms=arms("org development"))
    assert winner(team, repo) == ("org", "org development")

    assignment = team.post("assignments", project=project, arms=arms("project"))
    assert winner(team, repo) == ("project", "project")

    team.patch(f"assignments/{assignment['id']}", arms=arms("edited"))
    assert winner(team, repo) == ("project", "edited")

    named = arms("run")[0]["command"]
    assert winner(team, repo, agent_command=named) == ("run", "run")

    pinned = workflow(implement(arms=arms("node")))
    assert winner(team, repo, agent_command=named, workflow=pinned) == ("node", "node")
    assert team.chain("routing.decided")[-1]["data"]["scope"] == "node"


def test_the_system_scope_serves_an_org_with_nothing_of_its_own(team, repo):
    team.post("cards", name="acceptor", work_type="acceptance", system_prompt="Accept it.")
    accept = workflow(action("accept", "agent.invoke", card="acceptor"))
    with across_orgs("a test's set-up"):
        system = Assignment.objects.create(org=None, work_type="acceptance", arms=arms("system"))
    try:
        assert winner(team, repo, workflow=accept)[0] == "system"
        admin = team.colleague(org_role="admin")
        refusal = admin.refusal(f"assignments/{system.id}", method="PATCH", arms=arms("mine"))
        assert refusal["code"] == "operator_required"
    finally:
        with across_orgs("a test's clean-up"):
            system.delete()


def test_each_arm_that_cannot_work_is_excluded_by_name(team, repo):
    profile = {"provider": "anthropic", "model": "any", "secret_name": "absent"}
    team.post("profiles", name="keyless", **profile)
    team.post("profiles", name="retired", is_active=False, **profile)
    useless = [{"profile": name} for name in ("", "misspelt", "retired", "keyless")]
    assignment = team.post("assignments", arms=useless)

    refusal = team.refusal("runs", **team.order(repo, agent_command=None))

    assert "misspelt: unknown_profile" in refusal["message"]
    assert team.all("tickets") == team.all("projects") == []

    team.patch(f"assignments/{assignment['id']}", arms=useless + arms("last"))
    routing = team.run(repo, agent_command=None, workflow=ONLY_IMPLEMENT).session()["routing"]

    assert [each["excluded"] for each in routing["candidates"]] == [
        "no_profile",
        "unknown_profile",
        "profile_inactive",
        "no_credential",
        None,
    ]
