import base64
import hashlib
import io
import json

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from apps.verification import BadSegment, load_keys, verify_segment
from tests.support.chains import segment
from tests.support.team import Team


@pytest.fixture(scope="module")
def export(stack):
    """A short chain: its entries, and its keys."""
    team = Team.in_a_new_org(stack)
    for number in range(5):
        team.post("keys", name=f"key {number}")
    return team.chain(), load_keys(json.dumps(team.get("audit/keys")))


def fault_in(entries, keys):
    with pytest.raises(BadSegment) as caught:
        verify_segment(io.BytesIO(segment(entries)), keys)
    return caught.value.fault, caught.value.seq


def rehashed(entry):
    body = {name: value for name, value in entry.items() if name not in ("hash", "sig")}
    return entry | {"hash": hashlib.sha256(rfc8785.dumps(body)).hexdigest()}


def test_a_merged_run_is_proved_offline(team, repo, new_stack, tmp_path):
    run = team.run_until_signoff(repo, title="A title for nobody else").approve().settle()
    chain, keys = tmp_path / "chain.jsonl", tmp_path / "keys.json"
    chain.write_text(team.cli("audit", "export").stdout)
    keys.write_text(team.cli("audit", "keys").stdout)
    offline = new_stack()

    verified = offline.cli("verify", chain, "--keys", keys, "--json").json()

    entries = [json.loads(line) for line in chain.read_text().splitlines()]
    assert (verified["valid"], verified["entries"]) == (True, len(entries))
    last = {entry["type"]: entry for entry in entries}
    assert {"routing.decided", "ruling.allowed", "session.ended"} < set(last)
    assert last["gate.approved"]["data"]["head_sha"] == run.head_sha
    assert last["pull_request.merged"]["data"]["merge_sha"] == run.merge_sha
    assert "nobody else" not in chain.read_text()
    assert not offline.home.exists()

    chain.write_text(chain.read_text().replace(run.merge_sha, run.head_sha))
    tampered = offline.cli("verify", chain, "--keys", keys)

    assert tampered.returncode == 1
    assert f"Entry {last['pull_request.merged']['seq']} " in tampered.stdout


def test_each_kind_of_tampering_is_named_with_its_entry(export):
    (first, second, third, *_), keys = export
    edited = second | {"actor": "user:someone-else"}
    signature = Ed25519PrivateKey.generate().sign(b"anything")
    forged = rehashed(edited) | {"sig": base64.b64encode(signature).decode()}

    assert fault_in([first, edited], keys) == ("edit", 2)
    assert fault_in([first, second | {"extra": 1}], keys) == ("edit", 2)
    assert fault_in([first, rehashed(edited)], keys) == ("bad_signature", 2)
    assert fault_in([first, forged], keys) == ("bad_signature", 2)
    assert fault_in([first, second | {"sig": ""}], keys) == ("unsigned", 2)
    assert fault_in([first, rehashed(second | {"key_id": "mine"})], keys) == ("unknown_key", 2)
    assert fault_in([first, third], keys) == ("gap", 3)
    assert fault_in([second, first], keys) == ("reorder", 1)
    assert fault_in([], keys) == ("empty", None)


@given(st.data())
def test_no_change_to_one_byte_passes_for_another_chain(export, data):
    entries, keys = export
    changed = bytearray(segment(entries))
    changed[data.draw(st.integers(0, len(changed) - 1))] = data.draw(st.integers(0, 255))

    try:
        verify_segment(io.BytesIO(changed), keys)
    except BadSegment:
        return
    survivors = [json.loads(line) for line in changed.splitlines()]
    assert [rehashed(entry)["hash"] for entry in survivors] == [each["hash"] for each in entries]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_later_segment_verifies_as_any_shell_saves_it(export, encoding):
    entries, keys = export
    text = segment(entries[2:]).decode().replace("\n", "\r\n\r\n")

    verified = verify_segment(io.BytesIO(text.encode(encoding)), keys)

    assert (verified.first_seq, verified.head) == (3, entries[-1]["hash"])


def test_a_refusal_is_recorded_and_what_it_stopped_is_not(team):
    refusal = team.refusal(f"members/{team.me['id']}", method="PATCH", role="member")

    assert refusal["code"] == "last_owner"
    assert team.get("members/me")["role"] == "owner"
    assert [entry["type"] for entry in team.chain()] == ["apikey.created", "request.refused"]
