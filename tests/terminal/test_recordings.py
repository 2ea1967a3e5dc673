import asyncio
import json
from contextlib import closing

import pytest
from celery import current_app

from apps.core.errors import Invalid
from apps.runner.protocol import MAX_RECORDING_BYTES, RecordingPart
from apps.terminal.recordings import accept_part
from tests.support.agents import ONLY_IMPLEMENT, agent, python
from tests.support.buckets import KEY, KEY_ID, Bucket
from tests.support.team import Team
from tests.support.terminal import A_SHELL, ONLY_INTERACTIVE, Viewer, running_session
from tests.support.waiting import eventually

SECRET = "correct-horse-battery"
SAYS_HELLO = {"workflow": ONLY_IMPLEMENT, "agent_command": agent(develop="echo hello | tee it")}


def cast_of(team, session_id):
    reply = team.request("GET", f"sessions/{session_id}/recording")
    assert reply.status_code == 200, reply.text
    return [json.loads(line) for line in reply.text.splitlines()]


def all_of(kind, cast):
    return [data for _, code, data in cast[1:] if code == kind]


def files_of(team):
    return list((team.stack.home / "recordings" / team.me["org"]).glob("*"))


@pytest.mark.usefixtures("no_phases")
def test_a_session_is_exported_with_a_marker_at_each_tool_call_until_it_expires(team, repo, model):
    model.script = [("write", {"path": "a.txt", "content": "a"}), ("run", {"command": "seq 3"})]
    run = team.run(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)
    session_id = run.session()["id"]
    calls = [each["number"] for each in run.activity() if each["kind"] == "tool_call"]

    header, *events = cast = cast_of(team, session_id)

    assert (header["version"], header["width"], header["height"]) == (2, 100, 30)
    assert {code for _, code, _ in events} == {"o", "m"}
    assert events == sorted(events, key=lambda event: event[0])
    assert all_of("m", cast)[:2] == [f"{calls[0]}: write a.txt", f"{calls[1]}: run seq 3"]
    assert "On it." in "".join(all_of("o", cast))
    assert list(map(json.loads, team.cli("cast", session_id).stdout.splitlines())) == cast
    assert {file.stat().st_mode & 0o777 for file in files_of(team)} == {0o600}
    path = f"sessions/{session_id}/recording"
    for stranger in (team.colleague(), Team.in_a_new_org(team.stack)):
        assert stranger.refusal(path, "GET")["code"] == "not_found"

    month_later = "UPDATE terminal_recording SET expires_at = expires_at - interval '30 days'"
    team.stack.sql(f"{month_later} WHERE session_id = %s", [session_id])
    current_app.send_task("terminal.expire_recordings")

    [entry] = eventually(lambda: team.chain("recording.deleted"))
    assert (entry["data"]["session"], files_of(team)) == (session_id, [])
    assert "kept for 30 days, and has expired" in team.cli("cast", session_id).complaint


def test_only_an_admin_sets_the_policy_and_a_session_keeps_the_one_it_began_with(team, repo, latch):
    holds = agent(develop=f"{latch.hold()}; echo hello | tee it")
    early = team.start(repo, **SAYS_HELLO | {"agent_command": holds}, toolchain=latch.toolchain)
    early.until_held("implement")
    assert team.colleague().refusal("recording-policies", records="off")["status"] == 403
    assert "retention_days" in team.refusal("recording-policies", retention_days=0)["message"]

    team.post("recording-policies", records="off")
    latch.release()

    assert "Change that one" in team.refusal("recording-policies", records="output")["message"]
    assert len(team.chain("recordingpolicy.created")) == 1
    assert "hello" in "".join(all_of("o", cast_of(team, early.settle().session()["id"])))
    late = team.run(repo, **SAYS_HELLO).session()["id"]
    assert "policy was off" in team.refusal(f"sessions/{late}/recording", "GET")["message"]
    assert not any(late in file.name for file in files_of(team))


def test_a_secret_drawn_in_pieces_is_struck_though_a_part_was_stored_between_them(
    team, repo, latch
):
    team.post("secrets", name="password", value=SECRET)
    draws = python(
        f"import os; secret = {SECRET[::-1]!r}[::-1]\n"
        "os.write(1, b'.' * 200); os.system('sleep 0.1'); os.write(1, b'-' * 200)\n"
        "os.system('sleep 0.1'); os.write(1, secret[:14].encode())\n"
        f"os.system('({latch.hold()}) > /dev/null')\n"
        "os.write(1, b'\\x1b[1m' + secret[14:].encode())"
    )
    order = {"workflow": ONLY_INTERACTIVE, "agent_command": f"{draws}; echo done > it"}
    run = team.start(repo, **order, toolchain=latch.toolchain)
    eventually(lambda: files_of(team))

    latch.release()

    drawn = "".join(all_of("o", cast_of(team, run.settle().session()["id"])))
    assert f"-{'*' * 14}\x1b[1m{'*' * 7}" in drawn
    assert SECRET[:8] not in drawn + json.dumps(run.activity())


@pytest.mark.parametrize("records", ["output", "output_and_input"])
def test_keys_are_recorded_only_if_the_policy_says_so_and_never_a_secret(team, repo, records):
    team.post("secrets", name="password", value=SECRET)
    team.post("recording-policies", records=records)
    run = team.start(repo, agent_command=A_SHELL, workflow=ONLY_INTERACTIVE)
    driver = Viewer(team, running_session(run)).take().send("size", columns=51, rows=17)
    driver.sees("ready$").type("stty size\r").sees("17 51\r\nready$")

    for key in f"echo {SECRET} $((6 * 7)) | tee it\r":
        driver.type(key)
    driver.sees(" 42").send("finish")

    cast = cast_of(team, run.settle().session()["id"])
    typed = f"stty size\recho {'*' * len(SECRET)} $((6 * 7)) | tee it\r"
    assert "".join(all_of("i", cast)) == (typed if records == "output_and_input" else "")
    assert "51x17" in all_of("r", cast)
    assert SECRET[:8] not in "".join(all_of("o", cast))


def test_the_platform_takes_each_part_once_and_only_within_the_policy(team, repo, latch):
    says_little = {"agent_command": latch.hold(), "toolchain": latch.toolchain}
    run = team.start(repo, **SAYS_HELLO | says_little).until_held("implement")
    session_id = running_session(run)

    def send(number, kind, data):
        with team.inside():
            return asyncio.run(accept_part(session_id, RecordingPart(number, [(0, kind, data)])))

    assert [send(1, "o", "once"), send(1, "o", "again")] == [True, True]
    for part, complaint in {
        (2, "i", "ls"): "input is not recorded",
        (3, "o", "early"): "Send part 2 first",
        (2, "o", "x" * MAX_RECORDING_BYTES): "32 MiB at most",
    }.items():
        with pytest.raises(Invalid, match=complaint):
            send(*part)
    assert all_of("o", cast_of(team, session_id)) == ["once"]
    run.cancel()


def test_recordings_go_to_a_bucket_and_its_outage_fails_no_session(new_stack, repo, tmp_path):
    with closing(Bucket(tmp_path / "s3")) as bucket:
        stack = new_stack(
            RENSEI_RECORDINGS_BUCKET="casts/rensei",
            AWS_ENDPOINT_URL_S3=bucket.url,
            AWS_ACCESS_KEY_ID=KEY_ID,
            AWS_SECRET_ACCESS_KEY=KEY,
            AWS_EC2_METADATA_DISABLED="true",
        )
        stack.up()
        team = Team(stack, stack.owner_key)
        stored = team.run(repo, **SAYS_HELLO).session()["id"]

        assert "hello" in "".join(all_of("o", cast_of(team, stored)))
        assert list(bucket.folder.glob(f"rensei/*/{stored}.000001.jsonl"))
        assert files_of(team) == []

    run = team.run(repo, **SAYS_HELLO)

    assert run.status == "succeeded"
    assert "none of it could be stored" in team.cli("cast", run.session()["id"]).complaint
    assert "storage of recordings failed" in team.cli("cast", stored).complaint
