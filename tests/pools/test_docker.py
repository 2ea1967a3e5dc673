"""What is Docker's own. The rest is in the contract."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from apps.pools.containers import HARNESSES
from apps.runner.bubblewrap import Mount
from apps.runner.harnesses import DRIVEN
from rensei.harnesses.dialects import DIALECTS
from rensei.home import harness_folder
from tests.pools.work import UNTIL_WRITTEN_TO, area_of, let_go, prefer, until_asked_after
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST, PYTHON, implement, python, workflow
from tests.support.containers import IMAGE, first_process_of
from tests.support.harnesses import StreamingModel
from tests.support.swarm import script
from tests.support.terminal import A_SHELL, ONLY_INTERACTIVE, Viewer, running_session
from tests.support.tls import Certificate
from tests.support.waiting import eventually


@pytest.fixture
def project(team, repo, engine):
    return prefer(team, repo, "docker")


def declare(team, **fields):
    [environment] = team.all("environments")
    team.patch(f"environments/{environment['id']}", **fields)


def obstacle_with(team, engine, credential="", /, **options):
    path = f"pools/{engine.pool['id']}"
    team.patch(path, options=engine.pool["options"] | options, credential=credential)
    return team.post(f"{path}/check")["obstacle"]


def test_containers_are_unprivileged_and_outlast_an_engine_that_is_away(
    team, repo, engine, project
):
    team.patch(f"pools/{engine.pool['id']}", memory_mb=512, processes=99)
    run = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
    session = run.until_held("implement").session()
    name = f"rensei-{area_of(team, session)}"

    configs = {key.removeprefix(f"{name}-"): each.config for key, each in engine.containers.items()}
    hosts = {role: config["HostConfig"] for role, config in configs.items()}
    networks = {role: host["NetworkMode"] for role, host in hosts.items()}
    assert networks == {"runner": "bridge", "agent": "none", "delivery": "none"}
    limits = [hosts["agent"][limit] for limit in ("Memory", "MemorySwap", "PidsLimit")]
    assert limits == [512 * 2**20, 512 * 2**20, 99]
    for host in hosts.values():
        walls = host["CapDrop"], host["SecurityOpt"], host["ReadonlyRootfs"]
        assert walls == (["ALL"], ["no-new-privileges"], True)
    assert "rensei_" not in json.dumps(configs)
    assert not list(engine.volumes.glob("*/order.json"))

    engine.go_away()
    until_asked_after(team, session)

    assert let_go(run).settle().status == "succeeded"
    assert len(run.sessions()) == 1
    eventually(lambda: not engine.runtime.running)
    engine.come_back()
    eventually(lambda: [each.name[:13] for each in engine.volumes.iterdir()] == ["rensei-mirror"])


def test_a_person_at_a_terminal_has_a_service_and_only_the_agents_folders(
    team, repo, engine, project
):
    fetch = python("import urllib.request as u; u.urlopen('http://localhost:8123/README.md')")
    web = {"name": "web", "command": f"{PYTHON} -m http.server -b 127.0.0.1 8123", "ready": fetch}
    declare(team, services=[web], setup_command="id -u > ~/made-by")
    run = team.start(repo, agent_command=A_SHELL, workflow=ONLY_INTERACTIVE)
    viewer = Viewer(team, running_session(run)).take().sees("ready$")
    writable = "for f in /session/* /session/area/*; do [ -w $f ] && echo -n ${f##*/},; done"

    viewer.type("echo slee''ping; sleep 600\r").sees("sleeping").type("\x03").sees("^C")
    viewer.type(f"{fetch} && cat ~/made-by; {writable}\r").sees("10001").sees("home,out,tree,")
    viewer.type("echo :$(ls /session/area):\r").sees(":home in out tree:")

    [runner] = [each for name, each in engine.containers.items() if name.endswith("runner")]
    run.cancel()
    eventually(lambda: not first_process_of(runner.process) and not engine.runtime.running)


def test_a_subtask_edits_its_leads_tree_with_our_tools(team, repo, project):
    child = script('tool("write_file", path="child.txt", content="From the child.")')
    lead = script(f"""
        tool("spawn_subtask", name="ada", goal="Write.", command={child!r})
        assert ended("ada")["state"] == "passed", ended("ada")
    """)

    run = team.run(repo, agent_command=lead, workflow=workflow(implement(card="pod-lead")))

    assert run.status == "succeeded", run.activity()
    assert "+From the child." in team.get(f"runs/{run.id}/diff")["text"]
    assert {each["data"]["pool"] for each in team.chain("session.placed")} == {"docker"}


def test_a_lost_image_is_pulled_and_a_built_in_service_is_refused(team, repo, engine, project):
    engine.images.clear()
    passed_over = team.run(repo, workflow=ONLY_TEST).session()["placement"]["options"][0]
    assert (passed_over["pool"], passed_over["excluded"]) == ("docker", "unavailable")
    eventually(lambda: engine.images and not team.get(f"pools/{engine.pool['id']}")["obstacle"])
    declare(team, services=[{"name": "redis"}])

    run = team.run(repo, workflow=ONLY_TEST)

    assert "A container pool has no built-in redis" in run.session()["reason"]


def test_a_check_pulls_the_image_or_says_what_is_in_the_way(team, engine, tmp_path):
    engine.images.clear()
    assert "could not be pulled (no layer)" in obstacle_with(team, engine, image="broken:1")
    engine.versions = {"ApiVersion": "1.40", "MinAPIVersion": "1.12"}
    assert "20.10 or later" in obstacle_with(team, engine)
    engine.versions = {"ApiVersion": "1.52", "MinAPIVersion": "1.44"}
    assert (obstacle_with(team, engine), engine.images) == ("", {IMAGE})
    assert "does not answer" in obstacle_with(team, engine, engine=f"unix://{tmp_path}/none")

    own, client, stranger = (Certificate(tmp_path / name) for name in "abc")
    authority = own.path.read_text().partition("-----BEGIN PRIVATE")[0]
    tls = {"engine": engine.with_tls(own, client), "ca_certificate": authority}
    assert "client certificate and its key" in obstacle_with(team, engine, "a token", **tls)
    assert "does not answer" in obstacle_with(team, engine, stranger.path.read_text(), **tls)
    assert obstacle_with(team, engine, client.path.read_text(), **tls) == ""


def test_options_that_cannot_work_are_refused(team, engine):
    wrong = {
        "engine": ("tcp://127.0.0.1:1", "engine"),
        "image": ("registry.test:5000/rensei", "a tag or a digest"),
        "harnesses": (["vi"], "choose from claude"),
        "ca_certificate": ("/etc/ca.pem", "as PEM"),
        "network": ("container:other", "network"),
    }
    for name, (value, said) in wrong.items():
        options = engine.pool["options"] | {name: value}
        refusal = team.refusal(f"pools/{engine.pool['id']}", "PATCH", options=options)
        assert said in refusal["message"]


@pytest.mark.harnesses
@pytest.mark.usefixtures("no_phases")
@pytest.mark.parametrize("harness", DRIVEN)
def test_a_harness_that_the_image_holds_works_behind_the_wall(team, repo, engine, project, harness):
    engine.runtime.also_in_the_image.append(Mount(harness_folder(), Path(HARNESSES)))
    assert obstacle_with(team, engine, harnesses=[harness]) == ""
    repo.commit({"opencode.json": "{}"})  # It is set aside, in another volume.
    dialect = DIALECTS[harness]

    with closing(StreamingModel()) as model:
        model.script = [dialect.shell("id -u > made.txt"), dialect.finish()]
        team.post("assignments", arms=[model.arm(team, harness, DRIVEN[harness].wires[0])])
        run = team.run(repo, agent_command=None, workflow=ONLY_IMPLEMENT)

    assert run.status == "succeeded", run.activity()
    diff = team.get(f"runs/{run.id}/diff")["text"]
    assert "+10001" in diff
    assert "opencode.json" not in diff
    if harness == "codex":
        attended = team.run(repo, agent_command=None, workflow=ONLY_INTERACTIVE)
        assert "cannot be opened in a container pool" in attended.session()["reason"]
