import copy
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.verification import BadKeys, load_keys, verify_segment
from tests.support.chains import Chain, fault_in, segment, signed, verified

CHAIN = Chain().grow(4).rotate().grow(3).rotate().grow(2)
KEYS, CHECKPOINT = CHAIN.keys, CHAIN.checkpoint()
PROOF = CHAIN.proof(11, 11)
FIRST_KEY = KEYS | {"keys": KEYS["keys"][:1]}
RIVAL = Chain().grow(2).grow(2, text="another history").rotate().grow(3).rotate().grow(2)
OTHER_ORG = Chain("other").grow(4)


def test_each_fault_is_named_with_the_first_entry_that_has_it():
    first, second, third, fourth, *_ = CHAIN
    unsigned = {name: value for name, value in second.items() if name not in ("sig", "key_id")}
    twice = segment(CHAIN).replace(b'"seq":2,', b'"seq":2,"actor":"nobody",')
    nested = segment(CHAIN).replace(b'"data":{"key_id"', b'"data":{"\\u0078":1,"key_id"')

    assert fault_in([first, second | {"actor": "nobody"}, fourth], KEYS) == ("edit", 2)
    assert fault_in([first, third, fourth], KEYS) == ("gap", 3)
    assert fault_in([first, third, fourth, second], KEYS) == ("reorder", 3)
    assert fault_in([first, second, second], KEYS) == ("reorder", 2)
    assert fault_in([first, second, third, RIVAL[2]], KEYS) == ("fork", 3)
    assert fault_in([first, second, third, RIVAL[3]], KEYS) == ("fork", 4)
    assert fault_in([first, OTHER_ORG[1]], {"keys": KEYS["keys"]}) == ("wrong_org", 2)
    assert fault_in(OTHER_ORG, KEYS) == ("wrong_org", 1)
    assert fault_in([first, signed(second, OTHER_ORG.key)], KEYS) == ("unknown_key", 2)
    assert fault_in([first, second | {"sig": third["sig"]}], KEYS) == ("bad_signature", 2)
    assert fault_in([first, unsigned], KEYS) == ("unsigned", 2)
    assert fault_in(twice, KEYS) == ("duplicate_key", 2)
    assert fault_in(nested, KEYS) == ("duplicate_key", 5)
    assert fault_in(CHAIN[:9], KEYS) is None
    assert fault_in(CHAIN[:9], KEYS, checkpoint=CHECKPOINT) == ("truncation", 10)
    assert fault_in(CHAIN[3:9], KEYS, checkpoint=CHECKPOINT) == ("truncation", 10)


def test_a_checkpoint_must_be_the_orgs_and_of_the_same_history():
    def fault(checkpoint):
        return fault_in(CHAIN, KEYS, checkpoint=checkpoint)

    cosigned = f"{CHECKPOINT}— witness.example {'A' * 96}\n"

    assert verified(CHAIN, KEYS, checkpoint=cosigned).matched_through == 11
    assert verified(CHAIN, KEYS, checkpoint=CHAIN.checkpoint(3)).matched_through == 3
    assert fault(RIVAL.checkpoint(7)) == ("fork", 7)
    assert fault(OTHER_ORG.checkpoint()) == ("wrong_org", None)
    assert fault(CHAIN.checkpoint(key=OTHER_ORG.key)) == ("unknown_key", None)
    assert fault(CHECKPOINT.replace("\n11\n", "\n10\n")) == ("bad_signature", None)
    assert fault(CHECKPOINT.replace("\n11\n", "\n011\n")) == ("malformed", None)
    assert fault("") == ("malformed", None)


def test_a_segment_from_mid_chain_is_matched_to_a_checkpoint_only_by_a_proof():
    evidence = {"checkpoint": CHAIN.checkpoint(4), "proof": CHAIN.proof(4, 4)}

    assert verified(CHAIN[2:], KEYS, checkpoint=evidence["checkpoint"]).matched_through is None
    assert verified(CHAIN[2:], KEYS, **evidence).matched_through == 4
    assert verified(CHAIN[4:], KEYS, **evidence).matched_through == 4
    assert fault_in(RIVAL[2:4], KEYS, checkpoint=evidence["checkpoint"]) is None
    assert fault_in(RIVAL[2:4], KEYS, **evidence) == ("fork", 4)
    assert fault_in(CHAIN[5:], KEYS, **evidence) == ("bad_proof", None)
    for proof in (CHAIN.proof(4, 5), "[]", '{"seq": 4, "size": 4, "hashes": [1]}'):
        assert fault_in(CHAIN[2:], KEYS, **evidence | {"proof": proof}) == ("bad_proof", None)


def test_whoever_trusts_the_first_key_can_follow_every_rotation():
    trusted = KEYS["keys"][0]["kid"]
    intruder = OTHER_ORG.keys["keys"][0]
    padded = KEYS | {"keys": [*KEYS["keys"], intruder]}
    forged = [signed(CHAIN[-1], OTHER_ORG.key)]

    assert verified(CHAIN, FIRST_KEY, checkpoint=CHECKPOINT).matched_through == 11
    assert verified(CHAIN[9:], padded, trust=trusted).entries == 2
    assert fault_in(forged, padded) is None
    assert fault_in(forged, padded, trust=trusted) == ("unknown_key", 11)
    with pytest.raises(BadKeys, match="thumbprint"):
        verified(forged, {"keys": [intruder | {"kid": trusted}]}, trust=trusted)
    redirected = copy.deepcopy(KEYS)
    redirected["keys"][1]["handover"]["data"]["x"] = intruder["x"]
    with pytest.raises(BadKeys, match="handover in entry 5"):
        verified(CHAIN, redirected)


@pytest.mark.parametrize("org", ["\ud800", "a\nValid", "a" * 101, 7, ["a"]], ids=ascii)
def test_a_key_sets_org_is_short_plain_text(org):
    with pytest.raises(BadKeys, match="org is not an id"):
        verified(CHAIN, KEYS | {"org": org})


def test_a_key_signs_nothing_outside_its_own_stretch_of_the_chain():
    old, new, _ = CHAIN.private_keys
    late = signed(CHAIN[5], old)

    assert fault_in([*CHAIN[:5], late], FIRST_KEY) == ("retired_key", 6)
    assert fault_in([late], KEYS) == ("retired_key", 6)
    assert fault_in([*CHAIN[:4], signed(CHAIN[4] | {"type": "x"}, old)], KEYS) == ("retired_key", 5)
    assert fault_in([signed(CHAIN[1], new)], KEYS) == ("early_key", 2)
    assert fault_in(CHAIN, KEYS, checkpoint=CHAIN.checkpoint(5, old)) is None
    assert fault_in(CHAIN, FIRST_KEY, checkpoint=CHAIN.checkpoint(6, old)) == ("retired_key", None)


def test_files_that_were_saved_apart_and_joined_verify():
    saved = (
        b"\xef\xbb\xbf" + segment(part).replace(b"\n", b"\r\n") for part in (CHAIN[:3], CHAIN[3:])
    )
    checkpoint = "\ufeff" + CHECKPOINT.replace("\n", " \r\n").rstrip()

    assert verified(b"".join(saved), KEYS, checkpoint=checkpoint).matched_through == 11


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
PLACES = st.integers(0, 1000)


@st.composite
def changed_chains(draw):
    entries = copy.deepcopy(list(CHAIN))
    for _ in range(draw(st.integers(1, 3))):
        here, there = (draw(PLACES) % len(entries) for _ in range(2))
        entry = entries[here]
        holder = entry["data"] if draw(st.booleans()) and type(entry.get("data")) is dict else entry
        name = draw(st.sampled_from([*holder, "added"]))
        match draw(st.sampled_from(["set", "unset", "drop", "repeat", "move", "cut", "rewrite"])):
            case "set":
                holder[name] = draw(VALUES)
            case "unset":
                holder.pop(name, None)
            case "drop" if len(entries) > 1:
                del entries[here]
            case "repeat":
                entries.insert(there, copy.deepcopy(entry))
            case "move":
                entries.insert(there, entries.pop(here))
            case "cut":
                del entries[here + 1 :]
            case "rewrite":  # As only the holder of the keys could.
                entries[here:] = copy.deepcopy(RIVAL[here:])
    return entries


def is_an_end_of_the_chain(entries):
    """A segment may start anywhere. JSON has one kind of number, so 1.0 is 1, but true is not."""

    def content(value):
        return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)

    return content(entries) == content(CHAIN[-len(entries) :])


@settings(max_examples=300)
@given(changed_chains())
def test_every_change_of_content_is_caught(entries):
    fault = fault_in(entries, FIRST_KEY, checkpoint=CHECKPOINT, proof=PROOF)

    if fault is None:
        assert is_an_end_of_the_chain(entries)
    elif is_an_end_of_the_chain(entries):  # It starts after the first key, or `seq` is a float.
        assert fault[0] in ("unknown_key", "malformed")


def test_memory_does_not_grow_with_the_segment(tmp_path):
    def peak(count):
        chain = Chain().grow(count)
        (path := tmp_path / "segment").write_bytes(segment(chain))
        keys, checkpoint = load_keys(json.dumps(chain.keys)), chain.checkpoint()
        tracemalloc.start()
        try:
            with path.open("rb") as file:
                assert verify_segment(file, keys, checkpoint=checkpoint).matched_through == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) + 32 * 1000 > peak(2100)  # Less than half of a hash for each further entry.
