import json
from contextlib import closing

import pytest

from tests.gateway.caller import add_profile
from tests.support.servers import Model
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def strongest(pod):
    team = pod[0].team
    with closing(Model()) as model:
        add_profile(team, "large", model)
        team.post("tiers", name="powerful_and_smart", profile="large")
        yield model


def test_the_oracles_answer_binds_the_group_and_is_kept(lead, ada, bo, strongest):
    team, tax = lead.team, "shop.py::function:tax"
    proposal = bo.forum_post(kind="proposal", text="Use floats.", target=tax)["id"]
    ada.edit_file(path="shop.py", search="// 5", replace="// 4")
    ada.wait_for_creation(target="resource:mail", wait_seconds=0)
    strongest.script = [
        ("read_file", {"path": "shop.py"}),
        ("finish", {"verdict": "passed", "summary": "Cents, since floats lose them."}),
    ]

    judged = ada.ask_oracle(question="Floats or cents?", target=tax)

    assert (judged["answer"], judged["decided_by"]) == ("Cents, since floats lose them.", "oracle")
    for known in ("Floats or cents?", "Use floats.", "amount // 4"):
        assert known in json.dumps(strongest.calls[1].body)
    assert "Cents, since" in bo.mail()[-1]
    assert lead.get_world_state()["decided"] == {proposal: "overruled"}
    assert bo.refused("forum_post", kind="proposal", text="Floats!", target=tax)["code"] == "bound"
    assert lead.recall_precedents(targets=[tax])["precedents"][0]["decided_by"] == "oracle"
    assert team.chain("oracle.answered")[0]["data"]["source"] == "oracle"
    assert team.get("usage", by="tier")["results"][0]["tier"] == "powerful_and_smart"


def test_when_it_cannot_decide_a_person_is_asked_in_the_inbox(lead, ada, bo, strongest):
    team, question = lead.team, "May we <b>drop</b> old orders?"
    bo.declare_intent(purpose="Totals", changes=["shop.py::method:Cart.total"])
    bo.edit_file(path="shop.py", search="sum(", replace="max(")
    strongest.script = [("finish", {"verdict": "blocked", "summary": "That is a matter of law."})]
    assert ada.ask_oracle(question=question, wait_seconds=0)["answer"] == ""
    browser = team.browser()
    eventually(lambda: "May we &lt;b&gt;drop" in browser.get("/inbox/").text)
    asked = team.all("consultations")[0]

    page = browser.get(asked["url"]).text
    for shown in ("That is a matter of law.", "shop.py::method:Cart.total", "+        return max("):
        assert shown in page
    assert asked["url"] in browser.get(f"/runs/{lead.run.id}/").text
    viewer = team.colleague(project=lead.run.project, role="viewer")
    assert viewer.refusal(f"consultations/{asked['id']}/answer", answer="Yes.")["status"] == 403
    browser.submit(f"/inbox/questions/{asked['id']}/answer", answer="Keep them for ten years.")

    judged = ada.ask_oracle(question=question)
    assert (judged["answer"], judged["decided_by"]) == ("Keep them for ten years.", "person")
    assert (
        team.refusal(f"consultations/{asked['id']}/answer", answer="No.")["code"] == "not_waiting"
    )
    assert "May we" not in browser.get("/inbox/").text
