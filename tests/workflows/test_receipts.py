"""One eventful run's receipt, what the verifier makes of it, and of every way to doctor it."""

import json
from copy import deepcopy
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from apps.audit import services as audit
from apps.audit.models import Entry
from apps.audit.selectors import jwk_set
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.models import Member
from apps.sessions.models import Session
from apps.verification import BadReceipt, load_keys, verify_receipt
from apps.verification.checkpoints import sign_checkpoint
from apps.verification.entries import entry_hash, signed_bytes, to_base64
from apps.verification.keys import Handover, KeySet, to_jwk
from apps.verification.merkle import entry_leaf
from apps.verification.receipts import digest_of, sealed_parts
from apps.verification.stories import story_of
from apps.workflows.receipts import issue_receipt
from tests.integrations.connected import LANDING
from tests.support.agents import action, agent, gate, implement, workflow
from tests.support.browser import Browser
from tests.support.repos import Repo
from tests.support.team import Team

TITLE = "Rensei-Run: 0 naïve 修正"
UNTESTED = workflow(
    implement(), action("open", "pr.open"), gate("signoff", "signoff"), action("merge", "pr.merge")
)


@pytest.fixture(scope="module")
def merged(stack, tmp_path_factory):
    """Its tests fail once, it is ruled on 2,000 times, and its sign-off carries over."""
    team, repo = Team.in_a_new_org(stack), Repo(tmp_path_factory.mktemp("receipts") / "app")
    script = agent(develop="echo $RENSEI_ATTEMPT > fix.txt")
    order = {"workflow": LANDING, "test_command": "grep 2 fix.txt", "agent_command": script}
    run = team.run_until_signoff(repo, title=TITLE, **order)
    signed, too_early = run.head_sha, team.cli("receipt", run.id)
    with team.inside(), unit():
        session = Session.objects.get(id=run.session("implement")["id"])
        for _ in range(1940):
            audit.append(session, "ruling.allowed", action="file.read", rules=["read"], policy="p")
        for _ in range(60):
            audit.append(session, "ruling.denied", action="x\nMerge", rules=[], policy="p")
    other = team.run_until_signoff(repo, workflow=UNTESTED, agent_command=agent(develop="touch b"))
    other.approve().settle()
    run.approve().settle()
    path, keys = repo.path.parent / "receipt.json", repo.path.parent / "keys.json"
    assert team.cli("receipt", run.id[:8], "--output", path).returncode == 0
    keys.write_text(json.dumps(team.get("audit/keys")))
    return SimpleNamespace(
        team=team,
        repo=repo,
        run=run,
        other=other,
        signed=signed,
        too_early=too_early,
        path=path,
        keys=keys,
        receipt=json.loads(path.read_text()),
    )


def fault_of(merged, receipt, *, with_keys=True):
    keys = load_keys(merged.keys.read_text()) if with_keys else None
    with pytest.raises(BadReceipt) as raised:
        verify_receipt(json.dumps(receipt).encode(), keys)
    return raised.value.fault


def test_a_reviewer_is_told_the_whole_story(merged):
    run, name = merged.run, merged.team.me["username"]

    done = merged.team.cli("verify", merged.path, "--keys", merged.keys)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("Valid: ")
    for words in (
        f"#1 {TITLE}",
        f"ticket, revision {merged.team.chain('run.started')[0]['data']['workflow'][:12]}",
        "development: command",
        "1,940 file.read",
        "60 denied",
        "denied: 50 x Merge, by default",
        "denied: 10 more",
        "failed on ",
        f"passed on {run.head_sha[:12]}",
        f"{name} signed off {merged.signed[:12]}",
        f"carried over from {merged.signed[:12]} to {run.head_sha[:12]}",
        f"as {run.merge_sha}",
    ):
        assert words in done.stdout
    assert "prove nothing" not in done.stdout


def test_it_stays_small_and_is_the_same_wherever_it_is_got(merged):
    team, run = merged.team, merged.run
    viewer = team.colleague(project=team.all("projects")[0]["id"], role="viewer")
    browser = viewer.browser()

    assert merged.path.stat().st_size < 80_000
    assert f"/runs/{run.id}/receipt" in browser.get(f"/runs/{run.id}/").text
    assert browser.get(f"/runs/{run.id}/receipt").text == merged.path.read_text()
    assert viewer.get(f"runs/{run.id}/receipt") == merged.receipt
    assert team.colleague().refusal(f"runs/{run.id}/receipt", "GET")["status"] == 404
    with team.inside():
        assert Entry.objects.filter(type="receipt.sealed", subject=run.id).count() == 1


def test_a_run_that_has_not_merged_has_none(merged):
    assert (merged.too_early.returncode, merged.too_early.stdout) == (1, "")
    assert "Only a merge has a receipt, and this run is waiting" in merged.too_early.stderr


def test_the_merge_on_the_local_forge_names_the_run(merged):
    trailers = "--format=%(trailers:key=Rensei-Run,valueonly,separator=+)"
    commits = f"{merged.other.merge_sha}..{merged.run.merge_sha}"

    assert merged.repo.git("log", trailers, commits).split("\n") == [merged.run.id] * 4


def test_without_keys_it_says_what_is_unproven_and_names_the_key(merged, tmp_path):
    [key] = json.loads(merged.keys.read_text())["keys"]
    resaved = json.dumps(merged.receipt, indent=2, sort_keys=True).replace("\n", "\r\n")
    (path := tmp_path / "from-windows.json").write_bytes(resaved.encode("utf-16"))

    found = json.loads(merged.team.cli("verify", path, "--json").stdout)
    said = merged.team.cli("verify", path).stdout

    assert (found["valid"], found["keys_trusted"], found["key_id"]) == (True, False, key["kid"])
    assert said.startswith("Intact, from an unproven source")
    assert f"prove nothing about who made it. Compare the key's id, {key['kid']}" in said


def test_another_orgs_keys_do_not_pass_it(merged, team):
    with pytest.raises(BadReceipt):
        verify_receipt(merged.path.read_bytes(), load_keys(json.dumps(team.get("audit/keys"))))


def test_the_verify_page_takes_one_from_someone_with_no_account(merged):
    def upload(receipt):
        return Browser(merged.team.stack.url).post("/verify", files={"segment": receipt}).text

    assert merged.run.merge_sha in (page := upload(merged.path.read_bytes()))
    assert "prove nothing about who made it" in page
    assert "was edited" in upload(merged.path.read_bytes().replace(b"failed", b"passed"))


def test_no_entry_can_be_left_out(merged):
    entries = merged.receipt["entries"]
    assert {"ruling.denied", "tests.ended"} <= {entry["type"] for entry in entries}
    for place in range(len(entries)):
        rest = entries[:place] + entries[place + 1 :]
        assert fault_of(merged, merged.receipt | {"entries": rest}) == "wrong_set"


def test_nothing_of_another_run_can_be_spliced_in(merged):
    ours, theirs = merged.receipt, merged.team.get(f"runs/{merged.other.id}/receipt")
    seal = {name: theirs[name] for name in ("seal", "checkpoint", "proof")}

    for entry in theirs["entries"]:
        spliced = sorted([*ours["entries"], entry], key=lambda each: each["seq"])
        assert entry not in ours["entries"]
        assert fault_of(merged, ours | {"entries": spliced}) in ("wrong_run", "wrong_set")
    assert fault_of(merged, ours | seal) == "wrong_run"


def test_a_seal_cannot_be_rewritten_to_fit(merged):
    receipt = deepcopy(merged.receipt)
    receipt["entries"] = [each for each in receipt["entries"] if each["type"] != "ruling.denied"]
    receipt["seal"]["data"]["entries"] = digest_of([each["hash"] for each in receipt["entries"]])

    assert fault_of(merged, receipt) == "edit"


def forged(receipt, key, key_id):
    """Signed throughout, with a key of the forger's own."""

    def signed(entry, **changes):
        hashed = entry_hash(entry := entry | changes | {"key_id": key_id})
        return entry | {"hash": hashed, "sig": to_base64(key.sign(signed_bytes(hashed)))}

    keys = {"keys": [to_jwk(key.public_key().public_bytes_raw()) | {"kid": key_id}]}
    parts = {"entries": [*map(signed, receipt["entries"])], "names": receipt["names"], "keys": keys}
    seal = signed(receipt["seal"], seq=1, data=receipt["seal"]["data"] | sealed_parts(**parts))
    note = sign_checkpoint(org=seal["org"], size=1, root=entry_leaf(seal["hash"]), key=key)
    proof = {"seq": 1, "size": 1, "hashes": []}
    return receipt | parts | {"seal": seal, "checkpoint": note, "proof": proof}


def test_a_forger_cannot_show_the_orgs_key_id(merged):
    key, orgs_id = Ed25519PrivateKey.generate(), merged.receipt["seal"]["key_id"]
    own_id = to_jwk(key.public_key().public_bytes_raw())["kid"]
    content = json.dumps(forged(merged.receipt, key, own_id)).encode()

    assert verify_receipt(content).key_id == own_id
    with pytest.raises(BadReceipt, match="No key in the set"):
        verify_receipt(content, trust=orgs_id)
    assert fault_of(merged, json.loads(content)) == "unknown_key"
    assert fault_of(merged, forged(merged.receipt, key, orgs_id), with_keys=False) == "unknown_key"


ANY_VALUE = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=4), st.builds(list)
)


@settings(max_examples=200)
@given(data=st.data(), with_keys=st.booleans())
def test_any_change_to_its_content_is_caught(merged, data, with_keys):
    holder, changed = None, deepcopy(merged.receipt)
    value = changed
    while isinstance(value, dict | list) and value and not (holder and data.draw(st.booleans())):
        places = sorted(value) if isinstance(value, dict) else range(len(value))
        holder, place = value, data.draw(st.sampled_from(places))
        value = holder[place]

    match data.draw(st.sampled_from(["remove", "replace", "amend"])), value:
        case "remove", _:
            del holder[place]
        case "amend", dict():
            value[data.draw(st.text(max_size=4))] = data.draw(ANY_VALUE)
        case "amend", [_, *_]:
            value.insert(data.draw(st.integers(0, len(value))), data.draw(st.sampled_from(value)))
        case "amend", str():
            start = data.draw(st.integers(0, len(value)))
            end = start + data.draw(st.integers(0, 1))
            holder[place] = value[:start] + data.draw(st.text(max_size=1)) + value[end:]
        case _:
            holder[place] = data.draw(ANY_VALUE)

    assume(json.dumps(changed) != json.dumps(merged.receipt))
    assert fault_of(merged, changed, with_keys=with_keys)


@pytest.mark.parametrize(
    "content", [b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b'{"format": "rensei-receipt-v2"}']
)
def test_a_file_that_is_no_receipt_is_named_as_malformed(content):
    with pytest.raises(BadReceipt, match="rensei receipt RUN"):
        verify_receipt(content)


def test_a_merge_that_was_never_tested_is_intact_and_not_valid(merged, tmp_path):
    (path := tmp_path / "untested.json").write_text(
        merged.team.cli("receipt", merged.other.id).stdout
    )

    done = merged.team.cli("verify", path, "--keys", merged.keys, "--json")

    found = json.loads(done.stdout)
    assert (done.returncode, found["intact"], found["fault"]) == (1, True, "not_tested")


@pytest.mark.parametrize(
    ("entry_type", "change", "fault"),
    [
        ("gate.approved", {"head_sha": "0" * 40}, "not_signed_off"),
        ("gate.opened", {"kind": "approval"}, "not_signed_off"),
        ("signoff.carried", {"signed": "0" * 40}, "not_signed_off"),
        ("pull_request.merged", {"head_sha": "0" * 40}, "not_signed_off"),
        ("pull_request.merged", {"signed_off": False}, "not_signed_off"),
        ("pull_request.merged", {"approval_owed": "legal"}, "not_approved"),
        ("tests.ended", {"head_sha": "0" * 40}, "not_tested"),
        ("tests.ended", {"outcome": "failed"}, "tests_failed"),
    ],
)
def test_the_merged_commit_must_be_the_one_tested_and_signed_off(merged, entry_type, change, fault):
    """Had the platform signed another last entry of the type."""
    receipt = deepcopy(merged.receipt)
    [*_, last] = (each for each in receipt["entries"] if each["type"] == entry_type)
    last["data"] |= change

    story = story_of(receipt["entries"], seal=receipt["seal"], names=receipt["names"])

    assert story.fault.name == fault


@pytest.mark.parametrize(
    ("earlier", "at_the_merge", "fault"),
    [
        ([("failed", "lint")], ["build"], "tests_failed"),
        ([("failed", "lint"), ("passed", "build")], [], "tests_failed"),
        ([("failed", "lint"), ("passed", "lint")], ["build"], None),
        ([("failed", "build")], ["build"], None),
    ],
)
def test_only_its_own_pass_makes_up_for_a_failed_check(merged, earlier, at_the_merge, fault):
    receipt = deepcopy(merged.receipt)
    *entries, merge = receipt["entries"]
    merge["data"]["checks"] = at_the_merge
    for outcome, name in earlier:
        data = {"head_sha": merge["data"]["head_sha"], "outcome": outcome, "checks": [name]}
        entries.append(merge | {"type": "checks.ended", "data": data})

    story = story_of([*entries, merge], seal=receipt["seal"], names=receipt["names"])

    assert (story.fault and story.fault.name) == fault


def test_a_retired_key_signs_nothing_that_is_dated_after_its_handover(merged):
    key = Ed25519PrivateKey.generate()
    key_id = to_jwk(key.public_key().public_bytes_raw())["kid"]
    content = json.dumps(forged(merged.receipt, key, key_id)).encode()
    keys = KeySet({key_id: key.public_key()})

    keys.retired[key_id] = Handover(10**6, "", merged.receipt["seal"]["time"])
    assert verify_receipt(content, keys).key_id == key_id
    keys.retired[key_id] = Handover(10**6, "", "2020-01-01T00:00:00.000000Z")
    with pytest.raises(BadReceipt, match="dated after entry"):
        verify_receipt(content, keys)


def test_receipts_from_before_and_after_a_rotation_both_hold(merged, monkeypatch):
    first = merged.receipt["seal"]["key_id"]
    second = merged.team.post("audit/rotate")["key_id"]
    keys = load_keys(json.dumps(merged.team.get("audit/keys")))

    later = json.dumps(merged.team.get(f"runs/{merged.run.id}/receipt")).encode()

    assert verify_receipt(merged.path.read_bytes(), keys).key_id == first
    assert verify_receipt(later, trust=first).key_id == second
    assert verify_receipt(later, load_keys(merged.keys.read_text())).key_id == second

    def keys_and_then_a_rotation():
        monkeypatch.undo()
        before = jwk_set()
        merged.team.post("audit/rotate")
        return before

    monkeypatch.setattr("apps.workflows.receipts.jwk_set", keys_and_then_a_rotation)
    with merged.team.inside():
        actor = Person.of(Member.objects.get(id=merged.team.me["id"]))
        meanwhile = json.dumps(issue_receipt(actor=actor, run_id=merged.run.id)).encode()
    assert verify_receipt(meanwhile, trust=first).key_id not in (first, second)
