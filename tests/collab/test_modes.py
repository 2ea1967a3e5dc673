from concurrent.futures import ThreadPoolExecutor

from tests.collab.test_claims import add_a_line
from tests.support.waiting import eventually


def test_solo_is_granted_only_in_a_free_tree_and_then_keeps_everyone_out(shop, ada, bo):
    bo.declare_intent(purpose="Tax", changes=[f"{shop}::function:tax"])
    assert ada.refused("request_work_mode", mode="solo")["code"] == "claimed"
    bo.complete_intent()

    assert ada.request_work_mode(mode="solo")["mode"] == "solo"

    assert "`ada` holds ." in str(bo.refused("write_file", path="new.txt", content="Hello"))
    ada.request_work_mode(mode="collaborative")
    bo.write_file(path="new.txt", content="Hello")


def test_a_pair_writes_in_turns(shop, lead, ada, bo):
    assert ada.refused("request_work_mode", mode="pair")["code"] == "no_partner"
    assert ada.request_work_mode(mode="pair", partner="bo") == {"mode": "pair", "partner": "bo"}
    assert lead.refused("request_work_mode", mode="pair", partner="bo")["code"] == "partner_busy"
    ada.edit_entity(**add_a_line(shop, "function:tax"))

    assert "turn" in str(bo.refused("edit_entity", **add_a_line(shop, "function:price")))
    ada.complete_intent()
    bo.edit_entity(**add_a_line(shop, "function:price"))
    assert "turn" in str(ada.refused("edit_entity", **add_a_line(shop, "class:Cart")))


def test_a_reviewable_edit_is_made_only_once_a_peer_approves(shop, lead, ada, bo):
    ada.request_work_mode(mode="reviewable")
    assert not ada.ruling_on_its_own_edit(shop)["allowed"]

    with ThreadPoolExecutor() as pool:
        editing = pool.submit(ada.edit_entity, **add_a_line(shop, "function:tax", "good = 1"))
        [held] = eventually(lambda: bo.review_edit()["oldest"])
        assert "+    good = 1" in held["diff"]
        assert "good" not in (ada.tree / shop).read_text()
        assert ada.refused("review_edit", number=held["number"], approve=True)["code"] == "own_edit"
        lead.edit_entity(**add_a_line(shop, "function:price"))
        bo.review_edit(number=held["number"], approve=True)
        editing.result()

        ada.wait_for_creation(target="resource:mail", wait_seconds=0)
        editing = pool.submit(ada.refused, "edit_entity", **add_a_line(shop, "function:tax", "bad"))
        [held] = eventually(lambda: bo.review_edit()["oldest"])
        bo.review_edit(number=held["number"], approve=False, note="That is no statement.")
        assert "That is no statement." in str(editing.result())

    module = (ada.tree / shop).read_text()
    assert ("good" in module, "checked" in module, "bad" in module) == (True, True, False)


def test_an_agent_that_was_spawned_as_reviewable_stays_so(lead):
    junior = lead.spawn("junior", reviewable=True)

    assert junior.refused("request_work_mode", mode="solo")["code"] == "mode_fixed"
    its_child = junior.spawn("its-child")
    assert its_child.refused("request_work_mode", mode="solo")
    with ThreadPoolExecutor() as pool:
        pool.submit(junior.refused, "write_file", path="held.txt", content="Mine.")
        number = eventually(lambda: lead.review_edit()["oldest"])[0]["number"]
        assert its_child.refused("review_edit", number=number, approve=True)["code"] == "own_edit"
        lead.review_edit(number=number, approve=False)


def test_an_agent_that_does_not_develop_sees_the_tree_and_cannot_write_it(lead):
    card = {"work_type": "qa", "system_prompt": "Look.", "tool_profile": "core"}
    lead.team.post("cards", name="looker", tools=["run_command"], **card)

    said = str(lead.spawn("looker", card="looker").run_command(command="cat notes.txt; touch x"))

    assert ("Notes." in said, "Read-only file system" in said) == (True, True)


def test_a_card_that_knows_no_claims_cannot_join_and_a_lead_cannot_pass_early(lead):
    lead.team.post(
        "cards", name="loner", work_type="development", system_prompt="Go.", tools=["run"]
    )

    assert lead.refused("spawn_subtask", goal="Go.", card="loner")["code"] == "cannot_collaborate"
    assert "halfway through" in lead.refused("finish", verdict="passed")["message"]
