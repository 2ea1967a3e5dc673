import re

from playwright.sync_api import expect

from tests.support.agents import ONLY_IMPLEMENT
from tests.support.chromium import DEVICES
from tests.support.swarm import script
from tests.support.terminal import A_SHELL, INTERACTIVE, Viewer, running_session

OF_BEING_OFFLINE = re.compile("ERR_INTERNET_DISCONNECTED|htmx:(sendError|afterRequest)")
KEEPS_ITS_SOCKETS = """
window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(url) { super(url); sockets.push(this); }
};
"""


def show(page, pane):
    if page.device == "iphone":
        page.button(pane).click()
    return page.get_by_role("region", name=pane, exact=True)


def test_a_person_follows_a_live_swarm(team, repo, latch, tab):
    child = f"echo reading the parser; {latch.hold('child')}; echo all read; sleep 600"
    parent = script(f"""
        print("splitting the work", flush=True)
        os.system({latch.hold()!r})
        tool("dispatch_child", goal="Read <b>it</b>.", name="reader", command={child!r})
        ended("reader")
    """)
    run = team.start(repo, agent_command=parent, workflow=ONLY_IMPLEMENT, toolchain=latch.toolchain)
    pages = [tab(team, f"/runs/{run.id}/swarm/", device) for device in DEVICES]
    for page in pages:
        expect(show(page, "Terminal")).to_contain_text("splitting the work")

    latch.release()

    for page in pages:
        expect(show(page, "Messages")).to_contain_text("Read <b>it</b>. goal nudged")
        page.inspect("swarm-messages")
        show(page, "Agents").get_by_role("link", name="reader running command").click()
        expect(show(page, "Terminal")).to_contain_text("reading the parser")
        assert page.locator(".pane:visible").count() == (1 if page.device == "iphone" else 3)
    latch.release("child")
    for page in pages:
        expect(show(page, "Terminal")).to_contain_text("all read")
        page.inspect("swarm")
    run.cancel()


def test_a_person_takes_the_pen_and_keeps_it_through_a_dropped_connection(team, repo, tab, device):
    run = team.start(repo, agent_command=A_SHELL, workflow=INTERACTIVE)
    session = running_session(run)
    page = tab(team, "/", device)
    page.add_init_script(KEEPS_ITS_SOCKETS)
    page.goto(f"/runs/{run.id}/swarm/")
    screen, status = page.locator(".xterm-rows"), page.get_by_role("status")

    page.button("Take the pen").click()
    expect(status).to_have_text("You have the pen")
    page.keyboard.type("for n in 1 2 3; do sleep .3; echo tick$n; done; sleep 600\n")
    expect(screen).to_contain_text("tick1")
    page.context.set_offline(True)
    page.evaluate("sockets.at(-1).close(4000)")
    Viewer(team, session).sees("tick3")
    page.context.set_offline(False)

    expect(screen).to_contain_text(re.compile(r"600\s*tick1\s*tick2\s*tick3\s*$"))
    expect(status).to_have_text("You have the pen")
    page.complaints[:] = [each for each in page.complaints if not OF_BEING_OFFLINE.search(each)]
    if device == "desktop":
        page.keyboard.press("Control+c")
    else:
        page.button("Ctrl").tap()
        page.keyboard.type("c")
    expect(screen).to_contain_text("^C")
    page.keyboard.type("echo $((6 * 7)) | tee -a answer\n")
    expect(screen).to_contain_text("42")
    page.keyboard.press("ArrowUp") if device == "desktop" else page.button("Up").tap()
    page.keyboard.press("Enter")
    expect(screen).to_contain_text(re.compile("42.*42"))
    page.inspect("pen")
    page.button("Finish").click()

    page.link("Review and sign off").click()
    expect(page.get_by_role("main")).to_contain_text("answer")
