from concurrent.futures import ThreadPoolExecutor

from tests.support.pod import Puppet
from tests.support.waiting import eventually


def the_oracle(team, number):
    summoned = (
        "SELECT session_id::text FROM swarm_agent WHERE org_id = %s AND handle LIKE 'oracle%%' "
        "ORDER BY created_at OFFSET %s"
    )
    return Puppet(
        team, eventually(lambda: team.stack.sql(summoned, [team.me["org"], number]))[0][0]
    )


def test_the_oracles_answer_binds_the_group_and_is_kept(lead, ada, bo):
    team, tax = lead.team, "shop.py::function:tax"
    proposal = bo.forum_post(kind="proposal", text="Use floats.", target=tax)["id"]

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ada.ask_oracle, question="Floats or cents?", target=tax)
        oracle = the_oracle(team, 0)
        case = (oracle.area / "in/prompt.md").read_text()
        assert ("Floats or cents?" in case, "Use floats." in case) == (True, True)
        assert oracle.refused("write_file", path="shop.py", content="")["code"] == "denied"
        oracle.leave(summary="Cents, since floats lose them.")
        judged = asking.result()

    assert (judged["answer"], judged["decided_by"]) == ("Cents, since floats lose them.", "oracle")
    assert "Cents, since" in bo.mail()[-1]
    assert lead.get_world_state()["decided"] == {proposal: "overruled"}
    assert bo.refused("forum_post", kind="proposal", text="Floats!", target=tax)["code"] == "bound"
    assert lead.recall_precedents(targets=[tax])["precedents"][0]["decided_by"] == "oracle"
    assert team.chain("oracle.answered")[0]["actor"] == f"session:{oracle.id}"


def test_when_it_cannot_decide_a_person_is_asked_in_the_inbox(lead, ada, bo):
    team, question = lead.team, "May we <b>drop</b> old orders?"
    bo.declare_intent(purpose="Totals", changes=["shop.py::method:Cart.total"])
    bo.edit_file(path="shop.py", search="sum(", replace="max(")
    assert ada.ask_oracle(question=question, wait_seconds=0)["state"] == "with_the_oracle"
    the_oracle(team, 1).leave("blocked", summary="That is a matter of law.")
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
