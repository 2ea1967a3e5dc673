from tests.support.swarm import WAITS_FOR_EVER, Coordinator
from tests.support.waiting import eventually
from tests.swarm.pools import with_a_pool_of


def test_a_spawn_key_and_an_api_key_each_open_only_their_own_door(stack, team, lead):
    as_a_spawn_key = {"Authorization": f"Bearer {lead.key}"}

    assert team.http.get("runs/", headers=as_a_spawn_key).status_code == 401
    assert team.http.post(f"{stack.url}/agent/v1/mcp", headers=as_a_spawn_key).status_code == 401
    assert "--spawn" in team.http.post(lead.url).json()["message"]
    from_a_page = as_a_spawn_key | {"Origin": "https://elsewhere.example"}
    assert team.http.post(lead.url, headers=from_a_page).status_code == 403
    assert lead.key not in str(team.all("spawn-keys")) + str(team.chain())


def test_a_key_that_expires_stops_working_and_so_do_its_children(stack, team, lead):
    child = with_a_pool_of(0, lead).dispatch("child", WAITS_FOR_EVER)

    stack.sql("UPDATE swarm_spawnkey SET expires_at = now() WHERE id = %s", [lead.record["id"]])

    assert lead.post("tools/list").json()["code"] == "bad_spawn_key"
    eventually(lambda: team.get(f"sessions/{child['session_id']}")["state"] == "cancelled")


def test_a_key_is_worth_no_more_than_its_owners_role(team, project):
    project_id = team.all("projects")[0]["id"]
    member = team.colleague(project=project_id, role="member")
    lead = Coordinator(member, project)
    assert lead.a2a_list_agents()["you"] == lead.handle
    assert (
        member.refusal("spawn-keys", name="wide", unsandboxed=True)["code"] == "operator_required"
    )
    assert member.refusal("spawn-limits", project=project_id, depth=8)["code"] == "role_required"
    assert member.refusal("spawn-limits", depth=8)["code"] == "org_admin_required"

    [role] = [each for each in team.all("project-members") if each["member"] == member.me["id"]]
    team.patch(f"project-members/{role['id']}", role="viewer")

    assert lead.post("tools/list").status_code == 401
    assert member.refusal("spawn-keys", name="another")["code"] == "role_required"
    eventually(lambda: team.all("agents")[0]["state"] == "expired")


def test_a_key_to_the_host_stops_with_its_owners_standing_as_an_operator(stack, team, coordinator):
    unsandboxed, sandboxed = coordinator(unsandboxed=True), coordinator()

    stack.sql(
        "UPDATE orgs_user SET is_superuser = false WHERE username = %s", [team.me["username"]]
    )

    assert [each.post("tools/list").status_code for each in (unsandboxed, sandboxed)] == [401, 200]


def test_limits_that_make_no_sense_are_refused(team, project):
    for mistake in ({"depth": 9}, {"tools": "run"}, {"hosts": {}}, {"expires_in_seconds": 0}):
        assert team.refusal("spawn-keys", name="k", **mistake)["status"] == 400
    assert team.all("spawn-keys") == []


def test_a_misspelt_limit_is_refused_and_not_ignored(team, project):
    refusals = [
        team.refusal("spawn-limits", max_depth=1),
        team.refusal("spawn-keys", name="k", budget=1),
        team.refusal("spawn-keys", name="k", tools=["raed"]),
    ]

    assert [each["message"].partition(". Use: ")[0] for each in refusals] == [
        "There is no field 'max_depth'",
        "There is no field 'budget'",
        "There is no tool 'raed'",
    ]
