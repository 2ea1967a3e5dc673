from contextlib import closing

import psutil

from apps.workflows.language.source import template
from tests.support.agents import python
from tests.support.pod import Puppet
from tests.support.repos import Repo
from tests.support.swarm import script
from tests.support.waiting import eventually

SHOP = """\
def net(prices):
    return sum(prices)


def total(prices):
    return net(prices)


def label(amount):
    return str(amount)


def refund(amount):
    return 0
"""
ALL_FOUR_PARTS = "from shop import *; assert (total([10]), label(5), refund(7)) == (12, '$5', -7)"
EVERY_ROLE = script("""
    def rewrite(name, body):
        target = f"function:{name}"
        tool("declare_intent", purpose=name, changes=[f"shop.py::{target}"], wait_seconds=600)
        while len(tool("check_entity_conflicts", targets=["shop.py"])["claims"]) < others:
            tool("a2a_inbox", wait_seconds=1)
        if name == "total":
            tool("forum_post", kind="observation", text="Waiting.")
            made = tool("wait_for_creation", target="shop.py::function:tax")
            assert made["state"] == "created", made
        tool("read_entity", path="shop.py", entity=target)
        tool("edit_entity", path="shop.py", entity=target, operation="replace", content=body)

    def until_posted(count):
        while count > 0:
            count -= len(tool("forum_read")["posts"])
            tool("a2a_inbox", wait_seconds=1)

    others = 0
    if "You lead a pod" in prompt:
        for part in ("tax", "total", "label", "refund"):
            tool("spawn_subtask", name=part, goal=f"Part: {part}.")
        assert ended("refund")["state"] == "crashed"
        tool("spawn_subtask", name="heir", goal="Part: heir.")
        states = [ended(name)["state"] for name in ("tax", "total", "label", "heir")]
        assert states == ["passed"] * 4, states
    elif "Part: tax." in prompt:
        tool("declare_intent", purpose="Add tax", creates=["shop.py::function:tax"])
        until_posted(1)
        new = "def tax(amount):\\n    return amount // 5"
        place = {"path": "shop.py", "entity": "function:net", "operation": "insert_after"}
        tool("edit_entity", content=new, **place)
    elif "Part: total." in prompt:
        others = 3
        rewrite("total", "def total(prices):\\n    return net(prices) + tax(net(prices))")
    elif "Part: label." in prompt:
        rewrite("label", "def label(amount):\\n    return f'${amount}'")
        until_posted(1)
    elif "Part: refund." in prompt:
        rewrite("refund", "def refund(amount):\\n    raise NotImplementedError")
        until_posted(1)
        print("holding", flush=True)
        sh("sleep 600")
    elif "Part: heir." in prompt:
        rewrite("refund", "def refund(amount):\\n    return -amount")
""")


def test_four_agents_change_one_module_though_one_waits_and_one_is_killed(team, tmp_path):
    repo = Repo(tmp_path / "shop", files={"shop.py": SHOP})
    order = {"agent_command": EVERY_ROLE, "test_command": python(ALL_FOUR_PARTS)}
    run = team.start(repo, workflow=template("pod"), **order)
    holding = (
        "SELECT work_area_id FROM agent_sessions_session session JOIN agent_sessions_activity "
        "ON session_id = session.id WHERE session.org_id = %s AND text LIKE 'holding%%'"
    )
    [(area,)] = eventually(lambda: team.stack.sql(holding, [team.me["org"]]))

    psutil.Process(int((team.stack.home / f"work/{area}/runner.lock").read_text())).kill()

    assert run.settle().status == "waiting", run
    assert (run.approve().settle().status, run.attempts) == ("succeeded", 1)
    merged = repo.git("show", "main:shop.py")
    functions = [line[4:].partition("(")[0] for line in merged.split("\n") if "def " in line]
    assert functions == ["net", "tax", "total", "label", "refund"]
    assert len(team.chain("claim.abandoned")) == 1
    assert team.chain("edit.stray") == []


def test_a_lead_that_gives_up_stops_the_others_before_it_delivers(team, repo):
    with closing(Puppet.leading(team, repo)) as lead:
        helper = lead.spawn("helper")
        helper.write_file(path="half.txt", content="Half done.")

        lead.leave("failed")

    assert [entry["data"]["session"] for entry in team.chain("session.ended")] == [
        helper.id,
        lead.id,
    ]
    assert "+Half done." in team.get(f"runs/{lead.run.settle().id}/diff")["text"]
