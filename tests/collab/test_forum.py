from contextlib import closing

from tests.support.pod import Puppet
from tests.support.waiting import eventually


def test_each_agent_reads_the_others_posts_once_and_in_order(lead, ada, bo):
    asked = ada.forum_post(kind="question", text="Cents or euros?", target="shop.py")["id"]
    bo.forum_post(kind="response", text="Cents.", reply_to=asked)
    bo.forum_post(kind="summary", text="Prices are in cents.")

    assert [post["id"] for post in lead.forum_read()["posts"]] == ["ada#1", "bo#1", "bo#2"]
    assert lead.forum_read()["posts"] == []
    assert "Cents or euros?" in bo.mail()[-1]
    assert "Cents." in ada.mail()[-1]
    assert lead.get_world_state()["summary"] == "Prices are in cents."
    assert (
        bo.refused("forum_post", kind="response", text="Hm.", reply_to="x#9")["code"] == "not_found"
    )


def test_a_quorum_decides_and_later_work_on_the_entity_recalls_it(lead, ada, bo):
    about = {"kind": "proposal", "target": "shop.py::method:Cart.total"}
    first = ada.forum_post(text="Round up.", **about)["id"]
    assert bo.refused("forum_post", text="Round down.", **about)["code"] == "proposal_open"

    assert bo.forum_vote(proposal=first, in_favour=False) == {"state": "open"}
    assert lead.forum_vote(proposal=first, in_favour=False) == {"state": "rejected"}
    assert bo.forum_vote(proposal=first, in_favour=True) == {"state": "rejected"}
    second = bo.forum_post(text="Round down.", **about)["id"]
    assert lead.forum_vote(proposal=second, in_favour=True) == {"state": "accepted"}

    assert "Accepted, with 2 for and 0 against" in ada.mail()[-1]
    decisions = lead.team.chain("forum.decided")
    assert [entry["data"]["outcome"] for entry in decisions] == ["rejected", "accepted"]
    repository = lead.team.all("repositories")[0]["location"]
    with closing(Puppet.leading(lead.team, repository)) as later:
        declared = later.declare_intent(purpose="Rework", changes=["shop.py::class:Cart"])
        assert [each["question"] for each in declared["precedents"]] == ["Round down.", "Round up."]
        assert later.recall_precedents(targets=["shop.py::function:tax"])["precedents"] == []
        assert later.refused("forum_post", text="Alone.", **about)["code"] == "no_voters"


def test_a_voter_who_leaves_holds_up_no_decision(lead, ada, bo):
    proposal = ada.forum_post(kind="proposal", text="Split it.", target="notes.txt")["id"]
    bo.forum_vote(proposal=proposal, in_favour=False)
    passing = lead.spawn("passing")
    assert passing.refused("forum_vote", proposal=proposal, in_favour=True)["code"] == "no_vote"
    of_four = ada.forum_post(kind="proposal", text="Keep it.", target="shop.py")["id"]
    assert bo.forum_vote(proposal=of_four, in_favour=True) == {"state": "open"}

    passing.leave("failed")

    assert eventually(lambda: lead.get_world_state()["decided"].get(of_four)) == "accepted"
