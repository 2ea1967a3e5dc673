"""The writing tools. In the shared tree, a shell stands for the other agents."""

import fcntl
import os
from types import SimpleNamespace

import pytest

from apps.collab.models import Edit
from apps.core.text import digest
from apps.runner.protocol import Brief
from apps.runner.tools import writing
from apps.runner.tools.base import Workbench
from apps.runner.tools.editing import WriteFile
from apps.runner.tools.notes import Notes
from apps.runner.tools.platform import PlatformClient, ToolError
from tests.tools.support import CART, PRICES, SHOP, call, diff_of, play, shell

FILE = "shop/prices.py"


def entity(name, operation, content=""):
    return call("edit_entity", FILE, entity=name, operation=operation, content=content)


def test_an_agent_edits_tests_and_reverts(team, repo):
    repo.commit(SHOP | {"logo.bin": b"\0\xff"})
    near = "class Cart:\n  def total(self):"
    calls = {
        "spacing": call("edit_file", "shop/cart.py", search=near, replace=""),
        "typo": call("edit_file", FILE, search="return cent // 5", replace=""),
        "twice": call("edit_file", FILE, search="return", replace=""),
        "edit": call("edit_file", "shop/cart.py", search="= []", replace="= ()"),
        "broken": entity("function:tax_on", "replace", "def tax_on(:"),
        "entity": entity("function:tax_on", "insert_at_start", "assert cents"),
        "tests": call("run_tests"),
        "write": call("write_file", "docs/new.txt", content="new\n"),
        "make it a program": shell("chmod 755 logo.bin; ln -s README.md link"),
        "delete": call("delete_file", "logo.bin"),
        "delete a link": call("delete_file", "link"),
        "nowhere": call("edit_file", "no/such.py", search="a", replace="b"),
        "revert one": call("revert_changes", "shop/cart.py"),
        "between": shell("git status --short; ls -d no"),
        "revert all": call("revert_changes"),
        "again": call("revert_changes"),
        "after": shell("git status --short; stat -c %a logo.bin; od -An -tx1 logo.bin"),
    }

    _, said = play(team, repo, calls, test_command=f"grep -n assert {FILE}; exit 3")

    assert said["spacing"].endswith("only in spacing, is:\n4\tclass Cart:\n5\t    def total(self):")
    assert said["typo"].endswith("The nearest match is:\n4\t    return cents // 5")
    assert "It is at lines 2, 4." in said["twice"]
    assert "would not parse" in said["broken"]
    assert said["tests"] == "4:    assert cents\n\n[Exit code 3]"
    assert "is a link" in said["delete a link"]
    assert "is not a file" in said["nowhere"]
    assert said["between"].startswith(f" D logo.bin\n M {FILE}\n?? docs/\n?? link\nls: ")
    assert said["revert all"].count("Reverted") == 3
    assert said["again"] == "[You have no edits there to undo.]"
    assert said["after"].startswith(" M logo.bin\n?? link\n755\n 00 ff\n")


def test_in_a_shared_tree_nobody_elses_work_is_lost(team, repo):
    repo.commit(SHOP)
    mine = entity("function:price_of", "replace", "def price_of(item):\n    return item.pence")
    calls = {
        "unread": mine,
        "read": call("read_entity", FILE, entity="function:price_of"),
        "a peer changes it": shell(f"sed -i s/item.cents/item.yen/ {FILE}"),
        "stale": mine,
        "read again": call("read_entity", FILE, entity="function:price_of"),
        "a peer changes its neighbour": shell(f"sed -i 's/tax_on/vat_on/' {FILE}"),
        "fresh": mine,
        "its own": entity("function:price_of", "replace", "def price_of(item):\n    return 0"),
        "the neighbour": entity("function:vat_on", "delete"),
        "whole file": call("write_file", FILE, content=""),
        "delete": call("delete_file", FILE),
        "unsound": call("edit_file", FILE, search="return 0", replace="return ("),
        "a peer adds above": shell(f"sed -i '1i import math' {FILE}; sed -i s/vat/gst/ {FILE}"),
        "revert": call("revert_changes"),
        "reverted": shell(f"cat {FILE}"),
        "first page": call("read_file", "shop/cart.py", end_line=4),
        "second page": call("read_file", "shop/cart.py", start_line=5),
        "rewrite": call("write_file", "shop/cart.py", content=CART.replace("[]", "()")),
        "a peer builds on it": shell("sed -i 's/= ()/= (1,)/' shop/cart.py"),
        "overtaken": call("revert_changes"),
        "text": call("write_file", "notes.txt", content="new\n"),
    }

    run, said = play(team, repo, calls, more_tools=["declare_intent"])

    assert "You have not read all of function:price_of" in said["unread"]
    assert "has changed since you read it" in said["stale"]
    assert said["fresh"] == said["its own"] == f"Edited function:price_of in {FILE}."
    for label in ("the neighbour", "whole file", "delete"):
        assert "You have not read all of" in said[label]
    assert "would not parse" in said["unsound"]
    theirs = PRICES.replace("item.cents", "item.yen").replace("tax", "gst")
    assert said["reverted"] == f"import math\n{theirs}\n[Exit code 0]"
    assert said["rewrite"] == "Wrote shop/cart.py."
    assert "shop/cart.py is left as it is" in said["overtaken"]
    assert "+        self.items = (1,)" in diff_of(run)
    with team.inside():
        edits = list(Edit.objects.filter(means=Edit.Means.TOOL).order_by("created_at"))
    assert [edit.entities for edit in edits] == [
        *[["function:price_of"]] * 3,
        ["method:Cart.empty"],
        [],
    ]
    assert "-    return item.yen\n+    return item.pence" in edits[0].diff


@pytest.fixture
def door(serve, tmp_path, monkeypatch):
    """It allows every call, and answers requests for a permit from `permits`."""
    (tree := tmp_path / "tree").mkdir()
    monkeypatch.chdir(tree)
    server, permits, lock_was_free = serve(), [], []

    def is_free():
        folder = os.open(tree, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        finally:
            os.close(folder)
        return True

    def respond(request):
        if request.path != "/permits":
            return 200, {"allowed": True}
        lock_was_free.append(is_free())
        return 200, permits.pop(0)

    def sleep(seconds):
        lock_was_free.append(is_free())

    server.respond = respond
    monkeypatch.setattr(writing, "time", SimpleNamespace(monotonic=lambda: 0, sleep=sleep))
    platform = PlatformClient(ruling_url=f"{server.url}/rulings", mcp_url="", token="token")
    bench = Workbench(platform, Brief(tools=["declare_intent"]), Notes(tmp_path / "notes"))
    return SimpleNamespace(**locals())


def test_a_held_write_lets_go_of_the_lock_while_it_waits(door):
    door.permits += [{"state": "held", "ask_again": True}, {"state": "granted"}]

    WriteFile(path="a.txt", content="a").outcome(door.bench)

    assert door.lock_was_free == [False, True, False]
    assert (door.tree / "a.txt").read_text() == "a"
    ruling, _, change = (request.body for request in door.server.requests)
    assert (ruling["asks_permit"], ruling["tool"]) == (True, "write")
    assert (change["before"], change["after"], change["entities"]) == ("", digest("a"), None)


@pytest.mark.parametrize("state", ["held", "refused"])
def test_a_write_with_no_permit_changes_nothing(door, state):
    door.permits.append({"state": state, "reason": "Not yours."})

    with pytest.raises(ToolError, match="Not yours"):
        WriteFile(path="a.txt", content="a").outcome(door.bench)

    assert list(door.tree.iterdir()) == []
