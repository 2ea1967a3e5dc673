import json
from contextlib import closing

import pytest

from tests.support.agents import ONLY_IMPLEMENT, implement, workflow
from tests.support.phases import plan
from tests.support.repos import Repo
from tests.support.servers import FINISH, Model
from tests.support.team import Team


def to(phase, **more):
    return "advance_phase", {"to": phase, **more}


def write(path, content):
    return "write_file", {"path": path, "content": content}


CALLS = {
    "plan unread": ("submit_plan", plan("answer.txt")),
    "write unplanned": write("answer.txt", "42\n"),
    "read": ("read", {"path": "answer.txt"}),
    "to plan": to("plan"),
    "execute unplanned": to("execute"),
    "two steps": ("submit_plan", {"steps": plan("answer.txt")["steps"][:2]}),
    "whole tree": ("submit_plan", plan(".")),
    "plan": ("submit_plan", plan("./answer.txt", "<b>docs/")),
    "verify unchanged": to("verify"),
    "write elsewhere": write("other.txt", "x"),
    "write wrong": write("answer.txt", "43\n"),
    "complete unverified": to("complete"),
    "fail": to("verify"),
    "complete failed": to("complete"),
    "fail again": to("verify", command="exit 2"),
    "fail a third time": to("verify", command="exit 3"),
    "write on": write("answer.txt", "44\n"),
    "revert": ("revert_changes", {}),
    "plan again": ("submit_plan", plan("answer.txt", "<b>docs")),
    "verify reverted": to("verify"),
    "write": ("edit", {"path": "answer.txt", "old": "41", "new": "42"}),
    "write in a folder": write("<b>docs/why.txt", "Because.\n"),
    "pass": to("verify"),
    "write verified": write("answer.txt", "45\n"),
    "finish early": FINISH,
    "complete": to("complete"),
    "finish": FINISH,
}


@pytest.fixture(scope="module")
def worked(stack, tmp_path_factory):
    """The shipped implementer's run, what each call gave, and the model's requests."""
    team = Team.in_a_new_org(stack)
    repo = Repo(tmp_path_factory.mktemp("phases") / "app")
    repo.commit({"answer.txt": "41\n"})
    order = {"workflow": ONLY_IMPLEMENT, "test_command": "cat answer.txt; grep -q 42 answer.txt"}
    with closing(Model()) as model:
        model.script = list(CALLS.values())
        run = team.run(repo, model=model.choice("anthropic"), **order)
    said = [each["text"] for each in run.activity() if each["kind"] in ("tool_result", "error")]
    assert run.status == "succeeded", said
    return run, dict(zip(CALLS, said, strict=True)), [call.body for call in model.calls]


@pytest.mark.parametrize(
    ("call", "words"),
    {
        "plan unread": "You have read nothing yet",
        "write unplanned": "nothing is written before the phase `execute`",
        "execute unplanned": "That takes a plan",
        "two steps": "at least 3",
        "whole tree": "The whole tree is no output",
        "verify unchanged": "You have changed nothing",
        "write elsewhere": "other.txt is not among your plan's outputs",
        "complete unverified": "takes a verify that passed",
        "fail": "43\n\n[Exit code 1]\nThe verify failed. You are in the phase `execute`",
        "complete failed": "takes a verify that passed",
        "fail a third time": "Undo your edits with `revert_changes`",
        "write on": "You are in the phase `plan`",
        "verify reverted": "You have changed nothing",
        "write verified": "you have left the phase `execute`",
        "finish early": "Only work in the phase `complete` can pass",
    }.items(),
)
def test_a_gate_refuses_and_says_what_to_do(worked, call, words):
    _, said, _ = worked

    assert said[call].startswith("Error: ")
    assert words in said[call]


def test_only_what_was_planned_is_delivered_and_each_phase_is_on_record(worked):
    run, _, _ = worked
    team, session = run.team, run.session()

    change = team.get(f"runs/{run.id}/diff")["text"]
    assert (change.count("diff --git"), "+42" in change) == (2, True)
    assert [entry["data"]["phase"] for entry in team.chain("phase.entered")] == [
        *["plan", "execute", "verify", "execute", "verify", "execute", "verify"],
        *["plan", "execute", "verify", "complete"],
    ]
    commands = [each["tool"] for each in run.rulings() if each["action"] == "shell.run"]
    assert commands[-3:] == ["run", "advance_phase", "advance_phase"]
    steps = plan("answer.txt", "<b>docs")["steps"]
    assert session["progress"] == {"phase": "complete", "plan": steps, "failed_verifications": 3}
    page = team.browser().get(f"/sessions/{session['id']}/").text
    assert "Phase: complete" in page
    assert "Writes answer.txt, &lt;b&gt;docs." in page


def test_the_provider_is_asked_to_cache_and_each_request_extends_the_last(worked):
    _, _, requests = worked
    first, last = requests[0], requests[-1]

    assert all("cache_control" in json.dumps(request) for request in requests)
    assert (first["system"], first["tools"]) == (last["system"], last["tools"])
    assert requests[-2]["messages"][:-1] == last["messages"][:-3]
    assert "## Phases" in json.dumps(first["system"])
    assert "$ref" not in json.dumps(first["tools"])
    assert "read" not in [tool["name"] for tool in first["tools"]]


def test_a_result_file_is_no_way_round(team, repo, model):
    passed = json.dumps({"verdict": "passed"})
    model.script = [("run", {"command": f"touch x; echo '{passed}' > $RENSEI_RESULT"})]

    run = team.run(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)

    assert run.session()["state"] == "failed"
    assert "pass was refused: Only work in the phase `complete`" in run.session()["reason"]


def test_a_sparse_card_has_the_basic_tools_and_one_that_repeats_itself_is_stopped(
    team, repo, model
):
    [shipped] = [card for card in team.all("cards") if card["name"] == "implementer"]
    team.post("cards", name="lean", extends=shipped["id"], sparse=True)

    run = team.run(repo, model=model.choice(), workflow=workflow(implement(card="lean")))

    tools = {each["function"]["name"]: each["function"] for each in model.calls[0].body["tools"]}
    assert sorted(tools) == [
        *["advance_phase", "edit_file", "finish", "glob_files", "grep_search", "read_file"],
        *["revert_changes", "run_command", "submit_plan", "write_file"],
    ]
    assert tools["finish"]["description"] == "End your turn with a verdict."
    assert (
        "description"
        in tools["submit_plan"]["parameters"]["properties"]["steps"]["items"]["properties"]
    )
    assert "## Phases" not in json.dumps(model.calls[0].body)
    assert run.session()["reason"].startswith("Stopped for repeating itself: it called `finish`")


def test_in_a_shared_tree_only_an_agents_own_change_counts_and_its_lead_has_them_all(pod):
    (lead, ada, bo), shop = pod, "shop.py"
    for each in (lead, ada, bo):
        each.read_file(path=shop)
        each.submit_plan(**plan(shop))
    ada.declare_intent(purpose="Add it", creates=[f"{shop}::function:fee"])
    new = {"entity": "function:tax", "operation": "insert_after", "content": "def fee(): ..."}
    ada.edit_entity(path=shop, **new)

    assert bo.refused("advance_phase", to="verify")["code"] == "nothing_changed"
    assert lead.refused("advance_phase", to="verify")["code"] == "subtasks_at_work"
    assert "The verify passed" in ada.advance_phase(to="verify")["output"]
    assert ada.get_my_claims()["claims"] != []
    assert f"Signalled: {shop}::function:fee" in ada.advance_phase(to="complete")["output"]
    assert ada.get_my_claims()["claims"] == []
    ada.leave()
    bo.leave("failed")
    assert "The verify passed" in lead.advance_phase(to="verify")["output"]
