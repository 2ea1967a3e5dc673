import re

import pytest
from websockets.exceptions import ConnectionClosed

from apps.terminal import pens
from apps.terminal.models import Pen
from tests.support.agents import ONLY_IMPLEMENT, python
from tests.support.terminal import A_SHELL, INTERACTIVE, ONLY_INTERACTIVE, Viewer, running_session
from tests.support.waiting import eventually


def changes(team):
    entries = team.chain("pen.taken", "pen.released")
    return [(each["data"]["generation"], each["data"].get("why", "taken")) for each in entries]


def test_what_a_person_does_at_the_terminal_is_tested_signed_off_and_merged(team, repo):
    order = {"agent_command": A_SHELL, "workflow": INTERACTIVE, "test_command": "grep 51 size"}
    run = team.start(repo, **order)
    driver = Viewer(team, running_session(run)).take().send("size", columns=51, rows=17)

    driver.type("sleep 600; echo $((6 * 7))\r").sees("7))\r\n").type("\x03").sees("^C")
    driver.type("stty size | tee size\r").sees("17 51").send("finish")

    assert run.settle().approve().settle().status == "succeeded"
    assert repo.read("size") == "17 51"
    assert "17 51" in run.activity("implement")[-1]["text"]
    assert eventually(lambda: changes(team)[1:]) == [(2, "ended")]


def test_one_connection_holds_the_pen_and_a_viewer_never_does(team, shell):
    laptop, phone = Viewer(team, shell.watched).take(), Viewer(team, shell.watched)
    viewer = Viewer(team.colleague(project=shell.project, role="viewer"), shell.watched)

    assert phone.type("echo early\r").answer("problem")["code"] == "pen_moved"
    assert viewer.send("take").answer("problem")["code"] == "role_required"
    phone.take()
    laptop.until(lambda: not laptop.standing["mine"])
    assert laptop.type("echo late\r").answer("problem")["code"] == "pen_moved"
    phone.type("echo $((6 * 7))\r").sees("42").release()

    assert "early" not in viewer.sees("42").text
    assert "late" not in viewer.text
    assert changes(team) == [(1, "taken"), (2, "taken"), (3, "released")]


def test_keys_under_an_old_generation_never_reach_the_program(team, shell):
    stale = Viewer(team, shell.watched).take().sees("ready$")
    with team.inside():  # As if the pen had moved, and this connection had not yet heard.
        Pen.objects.update(generation=7)

    stale.type("echo stale\r")
    driver = Viewer(team, shell.watched).take().type("echo $((6 * 7))\r").sees("42")

    assert "stale" not in driver.text


def test_a_dropped_connection_gets_its_pen_back_unless_it_has_lapsed(team, shell):
    Viewer(team, shell.watched).take().drop()
    Viewer(team, shell.watched).take(resuming=1).drop()

    def has_lapsed():
        with team.inside():
            Pen.objects.exclude(holder=None).update(lapses_at="2000-01-01T00:00Z")
            return pens.generation_held(shell.watched) is None

    eventually(has_lapsed)
    back = Viewer(team, shell.watched)
    assert back.send("take", resuming=2).answer("problem")["code"] == "pen_moved"
    back.take().socket.close()

    eventually(lambda: len(changes(team)) == 5)
    assert [why for _, why in changes(team)] == ["taken", "taken", "lapsed", "taken", "left"]


@pytest.mark.parametrize("loss", ["role", "membership", "sign-in"])
def test_losing_access_closes_the_socket_and_frees_the_pen(team, shell, loss):
    colleague = team.colleague(project=shell.project, role="member")
    [role] = [r for r in team.all("project-members") if r["member"] == colleague.me["id"]]
    driver = Viewer(colleague, shell.watched).take()

    if loss == "role":
        team.patch(f"project-members/{role['id']}", role="viewer")
    elif loss == "membership":
        team.patch(f"members/{colleague.me['id']}", is_active=False)
    else:
        driver.browser.submit("/sign-out/")

    with pytest.raises(ConnectionClosed, match="4403"):
        driver.answer("nothing")
    assert changes(team) == [(1, "taken"), (2, "lost_role")]


@pytest.mark.usefixtures("no_phases")
def test_the_pen_pauses_the_native_agent_which_reads_the_message_first(team, repo, model, latch):
    model.script = [("run", {"command": latch.hold()})]
    order = {"model": model.choice(), "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    run = team.start(repo, **order)
    driver = Viewer(team, running_session(run)).sees("run echo holding").take()

    latch.release()
    driver.sees("paused").send("say", text="Use tabs.").answer("said")
    assert driver.send("tui").answer("problem")["code"] == "no_terminal"
    assert len(driver.sees("Use tabs.") and model.calls) == 1
    driver.release()

    run.settle()
    assert "Use tabs." in str(model.calls[1].body)


def test_a_harness_with_no_terminal_is_refused_as_interactive(team, repo, model):
    order = team.order(repo, model=model.choice(), workflow=ONLY_INTERACTIVE)

    assert "A person cannot drive native. Choose" in team.refusal("runs", **order)["message"]


def test_a_command_cannot_type_as_the_person(team, shell):
    forge = python("import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')")

    driver = Viewer(team, shell.watched).take().type(f"{forge}; echo code$?.\r")

    assert "PermissionError" in driver.until(lambda: re.search(r"code\d", driver.text)).text


def test_a_session_from_before_terminals_has_no_pen(team, shell):
    team.stack.sql("DELETE FROM terminal_recording WHERE session_id = %s", [shell.watched])

    assert (
        "before an upgrade" in Viewer(team, shell.watched).send("take").answer("problem")["message"]
    )
