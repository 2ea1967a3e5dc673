from tests.support.agents import ONLY_IMPLEMENT, agent, implement, workflow


def system_card(team, name):
    return next(card for card in team.all("cards") if card["name"] == name and not card["org"])


def test_an_org_extends_a_shipped_card_and_its_next_session_uses_that(team, repo):
    shipped = system_card(team, "implementer")
    skill = {"kind": "skill", "name": "releases", "instructions": "Add a changelog line."}
    ours = {"name": "implementer", "extends": shipped["id"], "plugins": [skill]}
    team.post("cards", **ours, system_prompt="Write British English.")

    run = team.run(repo, agent_command=agent(develop="cat; touch x"), workflow=ONLY_IMPLEMENT)

    told = run.session()["output"]
    assert told.startswith(shipped["system_prompt"])
    assert "Write British English.\n\n## Skill: releases\n\nAdd a changelog line." in told


def test_a_fork_is_a_copy_and_an_edit_is_a_new_version_that_a_workflow_need_not_follow(team, repo):
    shipped = system_card(team, "implementer")
    first = team.post("cards", name="terse", forked_from=shipped["id"], system_prompt="One.")
    second = team.post("cards", name="terse", forked_from=first["id"], system_prompt="Two.")

    latest, pinned = (
        team.run(repo, workflow=workflow(implement(card=card))).session()
        for card in ("terse", "terse@1")
    )

    assert (second["version"], second["tools"]) == (2, shipped["tools"])
    assert (latest["card"], latest["given"]["instructions"]) == ("terse@2", "Two.")
    assert (pinned["card"], pinned["given"]["instructions"]) == ("terse@1", "One.")
    assert team.request("PATCH", f"cards/{first['id']}", system_prompt="x").status_code == 405


def test_a_card_chooses_its_profile_and_limits_its_tools(team, repo, model):
    team.post("secrets", name="key", value=model.key)
    profile = {"provider": "local", "model": "test-model", "base_url": model.url}
    team.post("profiles", name="small", secret_name="key", **profile)
    card = {"work_type": "research", "system_prompt": "Read.", "tools": ["read"]}
    team.post("cards", name="reader", profile="small", **card)

    run = team.run(repo, agent_command=None, workflow=workflow(implement(card="reader")))

    assert run.session()["routing"]["scope"] == "card"
    assert [tool["function"]["name"] for tool in model.calls[0].body["tools"]] == ["read", "finish"]


def test_a_card_that_cannot_run_here_is_refused_before_a_ticket_is_filed(team, repo):
    card = {"work_type": "development", "system_prompt": "Work."}
    team.post("cards", name="remote", runtime="cloud", **card)
    team.post(
        "cards", name="wired", plugins=[{"kind": "mcp", "name": "a", "url": "http://b"}], **card
    )

    messages = [
        team.refusal("runs", **team.order(repo, workflow=workflow(implement(card=name))))["message"]
        for name in ("remote", "wired", "misspelt")
    ]

    assert "needs a cloud pool" in messages[0]
    assert "plugins_unsupported" in messages[1]
    assert "release-writer, remote, reviewer, wired." in messages[2]
    assert team.all("tickets") == []
