from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.collab.leaving import reap
from tests.support.waiting import eventually


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def until_waiting(agent):
    waits = "SELECT 1 FROM collab_collaborator WHERE session_id = %s AND awaits_until > now()"
    eventually(lambda: agent.team.stack.sql(waits, [agent.id]))


def run_out(agent):
    agent.team.stack.sql(
        "UPDATE collab_claim SET expires_at = now() FROM collab_collaborator holder "
        "WHERE holder.id = holder_id AND session_id = %s",
        [agent.id],
    )


def held_by(agent):
    return [claim["target"] for claim in agent.get_my_claims()["claims"]]


def add_a_line(path, entity, line="checked = True"):
    return {"path": path, "entity": entity, "operation": "insert_at_start", "content": line}


def test_a_claim_on_a_class_covers_its_methods_and_nothing_beside_it(shop, ada, bo):
    ada.declare_intent(purpose="Rework the cart", changes=[f"{shop}::class:Cart"])

    wanted = [f"{shop}::function:tax", f"{shop}::method:Cart.add"]
    assert bo.refused("declare_intent", purpose="Both", changes=wanted)["code"] == "claimed"
    assert held_by(bo) == []
    [conflict] = bo.check_entity_conflicts(targets=wanted)["claims"]
    assert (conflict["holder"], conflict["purpose"]) == ("ada", "Rework the cart")
    assert "`ada` holds" in str(bo.refused("edit_entity", **add_a_line(shop, "method:Cart.add")))
    assert "`ada` holds" in str(
        bo.refused("edit_file", path=shop, search="self.items))", replace="[]))")
    )

    bo.edit_entity(**add_a_line(shop, "function:tax"))
    assert held_by(bo) == [f"{shop}::function:tax"]
    assert (bo.tree / shop).read_text().count("checked") == 1


def test_of_many_who_ask_at_once_one_gets_the_claim(pod, lead, meanwhile):
    def ask(agent):
        try:
            return agent.declare_intent(purpose="Mine", changes=["resource:GET /users"])
        except AssertionError:
            return None

    answers = [each.result() for each in [meanwhile(ask, agent) for agent in pod]]

    assert len(list(filter(None, answers))) == 1


def test_a_waiting_agent_gets_the_claim_under_a_higher_token(ada, bo, meanwhile):
    first = ada.declare_intent(purpose="Mine", changes=["docs"])
    asking = meanwhile(bo.declare_intent, purpose="Next", changes=["docs/a.md"], wait_seconds=100)
    until_waiting(bo)

    assert ada.complete_intent(token=first["token"])["released"] == ["docs"]
    assert asking.result()["token"] > first["token"]


def test_a_claim_that_ran_out_and_was_taken_over_fences_its_old_holder(shop, ada, bo):
    tax = f"{shop}::function:tax"
    token = ada.declare_intent(purpose="Slow", changes=[tax], ttl_seconds=60)["token"]
    assert ada.renew_claims(token=token, ttl_seconds=900)["claims"][0]["seconds_left"] > 800
    run_out(ada)
    bo.edit_entity(**add_a_line(shop, "function:tax", "by = 'bo'"))
    bo.complete_intent()
    reap()

    assert token in ada.team.chain("claim.expired")[-1]["data"]["tokens"]
    assert ada.refused("renew_claims", token=token)["code"] == "stale_claim"
    assert "ran out" in str(ada.refused("edit_entity", **add_a_line(shop, "function:tax")))
    ada.declare_intent(purpose="Again", changes=[tax])
    ada.edit_entity(**add_a_line(shop, "function:tax"))


def test_a_creation_is_signalled_only_once_it_is_made_and_complete(shop, ada, bo, meanwhile):
    made, unmade = f"{shop}::function:discount", f"{shop}::function:refund"
    assert bo.wait_for_creation(target=made, wait_seconds=0)["state"] == "unpromised"
    ada.declare_intent(purpose="Add two", creates=[made, unmade])
    assert ada.refused("wait_for_creation", target=made)["code"] == "deadlock"
    ada.edit_entity(
        path=shop, entity="module", operation="insert_at_end", content="def refund(): 0"
    )
    ada.revert_changes(path=shop)
    waiting = meanwhile(bo.wait_for_creation, target=made)
    until_waiting(bo)
    ada.edit_entity(
        path=shop, entity="function:tax", operation="insert_after", content="def discount(): pass"
    )
    assert not waiting.done()

    completed = ada.complete_intent()

    assert (completed["signalled"], completed["not_created"]) == ([made], [unmade])
    assert waiting.result() == {"state": "created", "by": "ada", "unread": 0}
    assert bo.wait_for_creation(target=unmade, wait_seconds=0)["state"] == "abandoned"


def test_a_cycle_of_waits_is_reported_and_one_agent_gives_way(lead, ada, bo, meanwhile):
    ada.declare_intent(purpose="A", changes=["resource:a"])
    bo.declare_intent(purpose="B", creates=["resource:b"])
    waiting = meanwhile(ada.wait_for_creation, target="resource:b")
    until_waiting(ada)

    refusal = bo.refused("declare_intent", purpose="A", changes=["resource:a"], wait_seconds=100)

    assert refusal["code"] == "deadlock"
    assert "`bo` waits for `ada`, which waits for `bo`" in refusal["message"]
    assert "Nobody can go on" in lead.mail()[-1]
    assert lead.team.chain("claim.deadlocked")[-1]["data"]["sessions"] == [bo.id, ada.id]
    bo.complete_intent()
    assert waiting.result()["state"] == "created"


def test_a_harnesss_own_edit_tool_needs_the_whole_file(shop, ada, bo):
    ada.declare_intent(purpose="Tax", changes=[f"{shop}::function:tax"])
    assert "`ada` holds" in bo.ruling_on_its_own_edit(shop)["reason"]
    ada.complete_intent()

    assert bo.ruling_on_its_own_edit(shop)["allowed"]
    (bo.tree / shop).write_text("def tax(): pass\n")

    assert "`bo` holds" in str(ada.refused("edit_entity", **add_a_line(shop, "function:tax")))
    means = "SELECT means FROM collab_edit WHERE path = %s ORDER BY created_at OFFSET 1"
    assert eventually(lambda: ada.team.stack.sql(means, [shop])) == [("harness",)]


def test_a_write_from_the_shell_is_detected_and_those_concerned_are_told(lead, ada, bo):
    ada.edit_entity(**add_a_line("shop.py", "function:tax"))

    bo.run_command(command="git checkout shop.py && rm notes.txt")

    eventually(lambda: len(lead.team.chain("edit.stray")) == 2)
    for told in (ada, lead):
        assert told.mail()[-1].startswith("shop.py was changed outside the edit tools")


def test_same_file_editing_two_functions_of_one_name_conflict(shop, ada, bo):
    same = {"path": shop, "content": "def helper():\n    pass"}
    ada.edit_entity(entity="function:price", operation="insert_before", **same)
    ada.complete_intent()

    refusal = bo.refused("edit_entity", entity="class:Cart", operation="insert_after", **same)

    assert "helper" in str(refusal)
    assert (bo.tree / shop).read_text().count("def helper") == 1


def test_same_file_editing_imports_and_a_constant_are_all_kept(shop, ada, bo, meanwhile):
    def add(agent, operation, content):
        return meanwhile(
            agent.edit_entity, path=shop, entity="imports", operation=operation, content=content
        )

    added = ["import json", "import sys", "LIMIT = 3"]
    edits = map(add, [ada, bo, bo], ["insert_at_end", "insert_at_end", "insert_after"], added)
    for each in list(edits):
        each.result()

    assert {*added, "import os"} <= set((ada.tree / shop).read_text().splitlines())


def test_a_killed_agents_claims_are_free_and_a_finished_ones_are_signalled(lead, ada, meanwhile):
    doomed, done = lead.spawn("doomed"), lead.spawn("done")
    doomed.declare_intent(purpose="Never", creates=["resource:never"])
    done.declare_intent(purpose="Soon", creates=["resource:soon"])
    waiting = meanwhile(ada.wait_for_creation, target="resource:never")
    until_waiting(ada)
    run_out(doomed)
    reap()

    doomed.kill()
    done.leave("failed")

    assert waiting.result()["state"] == "abandoned"
    assert ada.declare_intent(purpose="Mine now", creates=["resource:never", "resource:soon"])
    eventually(lambda: any("(crashed) while it held resource:never" in m for m in lead.mail()))
