"""The formats, against the cases that their authors publish."""

import base64
import hashlib
import json

import pytest
import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import example, given
from hypothesis import strategies as st

from apps.verification import merkle, notes
from apps.verification.entries import entry_hash
from tests.support.data import shared_file


def cases(name):
    found = [json.loads(line) for line in shared_file(name).read_text().splitlines()]
    assert len(found) == 98
    return [case | {"proof": [*map(base64.b64decode, case["proof"] or [])]} for case in found]


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_an_entry_is_hashed_in_the_form_of_rfc_8785(name):
    data = json.loads(shared_file(f"jcs/{name}.input.json").read_bytes())
    canonical = b'{"data":%b}' % shared_file(f"jcs/{name}.output.json").read_bytes()

    assert entry_hash({"data": data}) == hashlib.sha256(canonical).hexdigest()


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(1 - 2**53, 2**53 - 1) | st.text(),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.text(st.characters(codec="ascii")), inner)
        ),
        max_leaves=6,
    )
)
@example("".join(map(chr, [*range(256), 0x2028, 0xFEFF, 0x1F600])))
@example({"\ufb33": 1, "\U0001f600": 2})
@example([1.0, 1e21])
def test_the_quick_way_to_the_canonical_form_agrees_with_the_library(data):
    assert entry_hash({"data": data}) == hashlib.sha256(rfc8785.dumps({"data": data})).hexdigest()


def test_inclusion_proofs_are_judged_as_in_the_published_cases():
    for case in cases("merkle/inclusion.jsonl"):
        holds = merkle.verify_inclusion(
            base64.b64decode(case["leafHash"]),
            index=case["leafIdx"],
            size=case["treeSize"],
            proof=case["proof"],
            root=base64.b64decode(case["root"]),
        )
        assert holds != case["wantErr"], case


def test_consistency_proofs_are_judged_as_in_the_published_cases():
    for case in cases("merkle/consistency.jsonl"):
        holds = merkle.verify_consistency(
            old_size=case["size1"],
            old_root=base64.b64decode(case["root1"]),
            size=case["size2"],
            root=base64.b64decode(case["root2"]),
            proof=case["proof"],
        )
        assert holds != case["wantErr"], case


def test_the_example_in_the_signed_note_specification_verifies():
    vkey = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
    note = (
        "This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2"
        "ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
    )
    name, _, encoded = vkey.split("+")
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(encoded)[1:])

    assert notes.verifier_key(name, key) == vkey
    assert notes.Note.parse(note).is_signed_by(name, key)
    assert not notes.Note.parse(note).is_signed_by("example.com/bar", key)
    with pytest.raises(InvalidSignature):
        notes.Note.parse(note.replace("message", "massage")).is_signed_by(name, key)
