import json

import pytest
from redis import Redis
from websockets.exceptions import ConnectionClosed, InvalidStatus

from apps.terminal.frames import WINDOW_CHARACTERS
from apps.terminal.streams import key_for
from tests.support.agents import ONLY_IMPLEMENT, agent
from tests.support.swarm import second_web_process
from tests.support.team import Team
from tests.support.terminal import Viewer, running_session

FLOOD = "for n in $(seq 40); do printf '\\e[H%30000s' | tr ' ' '\\r'; sleep .02; done"


def test_a_headless_session_is_shown_as_it_works_and_after_it_has_ended(team, repo, latch):
    team.post("secrets", name="token", value="sk-live-0123")
    prints = r"printf 'one\033]52;c;aGk=\007 sk-live\033[m-0123\n'"
    script = agent(develop=f"{prints}; {latch.hold()}; echo three; touch x")
    run = team.start(repo, agent_command=script, workflow=ONLY_IMPLEMENT, toolchain=latch.toolchain)
    viewer = Viewer(team, session := running_session(run)).sees("holding")

    assert viewer.send("take").answer("problem")["message"].endswith("cannot be paused.")
    latch.release()

    viewer.sees("three").until(lambda: viewer.standing["has_ended"])
    assert viewer.raw == "one ************\r\nholding\r\nthree\r\n"
    assert Viewer(team, session).sees("three").raw == viewer.raw


def test_a_viewer_that_drops_resumes_on_any_process_with_no_gap_and_no_repeat(team, shell):
    driver, phone = Viewer(team, shell.watched).take(), Viewer(team, shell.watched).sees("ready$")
    phone.drop()

    for number in range(3):
        driver.type(f"echo $((100 + {number}))\r").sees(f"10{number}\r\n")
    with second_web_process(team.stack) as elsewhere:
        back = Viewer(team, shell.watched, after=phone.numbers[-1], url=elsewhere).sees("102")
        driver.type("echo $((100 + 3))\r").sees("103\r\nready$")
        back.sees("103\r\nready$")

    assert phone.drawn + back.drawn == driver.drawn
    assert driver.numbers == list(range(1, len(driver.drawn) + 1))


def test_a_slow_viewer_and_a_late_one_get_the_screen_and_hold_nobody_up(team, shell):
    driver, slow = Viewer(team, shell.watched).take(), Viewer(team, shell.watched, draws=False)
    slow.sees("ready$")

    driver.type(f"printf '\\e[9;1Hkept%s' $((6 * 7)); {FLOOD}; echo over$((1 + 1))\r")
    driver.sees("over2")
    slow.until(lambda: sum(len(json.dumps(each)) for each in slow.drawn) > WINDOW_CHARACTERS)
    slow.draws = True
    slow.send("drawn", number=slow.numbers[-1]).sees("over2")
    late = Viewer(team, shell.watched).sees("over2")

    assert late.drawn[0]["type"] == "screen"
    for viewer in (slow, late):
        assert "kept42" in viewer.text
        assert viewer.numbers == sorted(set(viewer.numbers))
        assert sum(len(each["text"]) for each in viewer.drawn) < 2 * WINDOW_CHARACTERS


def test_the_screen_comes_back_after_redis_has_lost_it(team, shell):
    driver = Viewer(team, shell.watched).take().type("echo $((6 * 7))\r").sees("42\r\nready$")

    with Redis.from_url(team.stack.state["settings"]["REDIS_URL"]) as redis:
        assert redis.delete(*redis.keys(key_for(shell.watched, "*")))
    late = Viewer(team, shell.watched)
    driver.type("echo $((7 * 7))\r").sees("49")

    assert "42" in late.sees("49").text


def test_a_program_reaches_no_clipboard_and_shows_no_secret(team, shell):
    driver = Viewer(team, shell.watched).take()

    driver.type(r"printf '\e]52;c;aGk=\a\e]0;x\a\e[31mhunter2-is\e[32m-the-%s\n' secret" + "\r")
    driver.type("printf '\\e[5;7H\\e[6n'; read -rsd R at; echo \"at ${at#*[}\"\r").sees("at 5;7")

    assert "\x1b[31m**********\x1b[32m***********\r\n" in driver.raw
    assert "\x1b]" not in driver.raw
    assert "\x1b[6n" not in driver.raw


def test_only_our_own_pages_and_the_projects_people_connect(team, shell):
    for origin in ("https://elsewhere.test", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            Viewer(team, shell.watched, origin=origin)
    for stranger in (team.colleague(), Team.in_a_new_org(team.stack)):
        with pytest.raises(ConnectionClosed, match="4403"):
            Viewer(stranger, shell.watched).receive()


def test_nonsense_is_named_and_a_flood_of_messages_ends_the_connection(team, shell):
    viewer = Viewer(team, shell.watched, after=10**17)

    assert "columns" in viewer.send("size", columns=0, rows=9).answer("problem")["message"]
    viewer.socket.send("{")
    assert viewer.answer("problem")["message"] == "The body is not JSON."
    Viewer(team, shell.watched).take().type("echo $((6 * 7))\r").sees("42")

    def flood():
        while True:
            viewer.send("drawn", number=1)

    with pytest.raises(ConnectionClosed):
        flood()
