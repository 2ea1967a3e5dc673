import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import httpx
import psycopg
import pytest
from django.conf import settings
from django.db import connections
from django.test.utils import CaptureQueriesContext

from apps.audit import checkpoints, services, tasks
from apps.audit.models import SigningKey
from apps.core.actors import SYSTEM
from apps.core.tenancy import across_orgs
from apps.core.unit import unit
from apps.verification.checkpoints import Checkpoint, InclusionProof
from tests.audit import independent
from tests.support.chains import segment, verified
from tests.support.team import Team
from tests.support.waiting import eventually


def grow(team, count):
    with team.inside(), unit():
        for number in range(count):
            services.append(SYSTEM, "noted", number=number)


def behind_its_back(team, change):
    """As the tables' owner can. Nobody else sees the triggers off, since it is one transaction."""
    with team.stack.connect() as database, database.transaction():
        database.execute("ALTER TABLE audit_entry DISABLE TRIGGER USER")
        database.execute(f"{change} AND org_id = %s", [team.me["org"]])
        database.execute("ALTER TABLE audit_entry ENABLE TRIGGER USER")


def test_a_reviewer_sees_a_cut_tail_and_follows_a_rotation_offline(team, new_stack, tmp_path):
    def saved(name, *command, encoding="utf-8"):
        done = team.cli("audit", *command)
        assert done.returncode == 0, done.stderr
        (path := tmp_path / name).write_text(done.stdout, encoding, newline="\r\n")
        return path

    grow(team, 4)
    old = tmp_path / "old"
    old.write_text(team.get("audit/checkpoint")["note"])
    rotated = team.cli("audit", "rotate", "--json").json()
    grow(team, 3)
    checkpoint = saved("checkpoint", "checkpoint", encoding="utf-16")
    later, proof = saved("later", "export", "--after", 7), saved("proof", "proof", checkpoint)
    published = httpx.get(
        f"{team.stack.url}/.well-known/rensei/orgs/{team.me['org']}/jwks.json", trust_env=False
    )
    (keys := tmp_path / "keys").write_text(published.text)
    (cut := tmp_path / "cut").write_bytes(segment(team.chain()[:-1]))
    first, second = published.json()["keys"]
    offline = new_stack()

    def verify(file, *more):
        given = ["--keys", keys, "--trust", first["kid"], "--checkpoint", checkpoint]
        return offline.cli("verify", file, *given, *more)

    assert rotated == {"key_id": second["kid"], "first_seq": 7}
    assert verify(later, "--proof", proof, "--json").json()["matched_through"] == 9
    assert "not compared with the checkpoint's root" in verify(later).stdout
    truncated = verify(cut, "--json")
    assert (truncated.returncode, truncated.json()["fault"]) == (1, "truncation")
    assert team.cli("audit", "consistency", old).stdout.startswith("Consistent")
    for note, size in ((old.read_text(), 5), (checkpoint.read_text("utf-16"), 9)):
        assert independent.verify(segment(team.chain()), first, note) == size
    with pytest.raises(AssertionError):
        independent.verify(cut.read_text(), first, checkpoint.read_text("utf-16"))


def test_proofs_hold_across_stored_subtrees_and_read_few_rows(team):
    notes = {}
    for count in (0, 254, 1, 1, 510, 800):
        grow(team, count)
        made = team.get("audit/checkpoint")
        notes[made["size"]] = Checkpoint.parse(made["note"])
    hashes = [entry["hash"] for entry in team.chain()]

    assert list(notes) == [1, 255, 256, 257, 767, 1567]
    for size, checkpoint in notes.items():
        assert checkpoint.root == independent.root([*map(bytes.fromhex, hashes[:size])])
        for earlier in (each for each in notes if each <= size):
            included = InclusionProof.parse(team.get("audit/inclusion", seq=earlier, size=size))
            extended = team.get("audit/consistency", old_size=earlier, size=size)["hashes"]
            assert checkpoint.holds(hashes[earlier - 1], included)
            assert checkpoint.extends(notes[earlier], [*map(base64.b64decode, extended)])
    with team.inside(), CaptureQueriesContext(connections["default"]) as queries:
        checkpoints.inclusion_proof(300, size=1567)
    assert len(queries) == 4  # The checkpoint, the stored subtrees, and two blocks of entries.
    for query in ({"seq": 1, "size": 1568}, {"seq": 3, "size": 2}):
        assert team.http.get("audit/inclusion/", params=query).json()["code"] == "beyond_checkpoint"


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM audit_entry WHERE seq > 3",
        "UPDATE audit_entry SET hash = repeat('a', 64) WHERE seq = 2",
    ],
)
def test_no_checkpoint_is_signed_that_contradicts_the_last(team, change):
    grow(team, 5)
    team.get("audit/checkpoint")

    behind_its_back(team, change)
    grow(team, 1)

    assert team.refusal("audit/checkpoint", method="GET")["code"] == "chain_broken"


def test_a_kept_checkpoint_shows_that_the_chain_was_rewritten(team, tmp_path):
    grow(team, 5)
    with team.inside(), suppress(InterruptedError), unit():
        (kept := tmp_path / "kept").write_text(checkpoints.make_checkpoint().note)
        raise InterruptedError  # The database forgets it, as one restored from a backup would.
    behind_its_back(team, "DELETE FROM audit_entry WHERE seq > 3")
    grow(team, 5)

    assert "cut or rewritten" in team.cli("audit", "consistency", kept).complaint


def test_the_timer_signs_only_the_chains_that_have_grown(team):
    def sizes():
        query = "SELECT size FROM audit_checkpoint WHERE org_id = %s ORDER BY size"
        return team.stack.sql(query, [team.me["org"]])

    def is_due():
        with across_orgs("a test"):
            return team.me["org"] in map(str, tasks.orgs_past_their_checkpoint())

    assert tasks.checkpoint_grown_chains.name in settings.CELERY_BEAT_SCHEDULE
    tasks.checkpoint_grown_chains.delay()
    eventually(lambda: sizes() == [(1,)])
    assert not is_due()
    grow(team, 2)
    assert is_due()


@pytest.mark.parametrize("table", ["audit_entry", "audit_checkpoint", "audit_subtree"])
def test_the_database_refuses_to_change_the_record_even_for_its_owner(team, table):
    grow(team, 256)
    team.get("audit/checkpoint")

    for change in ("UPDATE {} SET created_at = now()", "DELETE FROM {}", "TRUNCATE {} CASCADE"):
        with pytest.raises(psycopg.errors.RaiseException):
            team.stack.sql(change.format(table))


def test_eight_writers_never_fork_the_chain_while_keys_rotate_and_checkpoints_are_taken(team):
    first_key = team.get("audit/keys")

    def write(number):
        team.post("keys", name=str(number)) if number % 4 else team.post("audit/rotate")
        return team.get("audit/checkpoint")["note"]

    with ThreadPoolExecutor(8) as pool:
        notes = set(pool.map(write, range(32)))

    chain = team.chain()
    assert len(chain) == 33
    assert len(team.get("audit/keys")["keys"]) == 9
    assert all(verified(chain, first_key, checkpoint=note).matched_through for note in notes)
    with team.inside():
        assert [key.is_retired for key in SigningKey.objects.all()].count(False) == 1
        services.require_usable_signing_keys()


def test_only_an_admin_rotates_or_takes_proofs_and_can_do_so_in_the_admin(team):
    member, admin = team.colleague(), team.colleague(org_role="admin")
    assert member.refusal("audit/rotate")["code"] == "org_admin_required"
    for path in ("checkpoint", "inclusion", "consistency"):
        assert member.refusal(f"audit/{path}", method="GET")["code"] == "org_admin_required"

    for person in (admin, team):
        with team.inside():
            key = SigningKey.objects.latest("created_at")
        page = person.browser().submit(
            "/admin/audit/signingkey/", action="rotate", _selected_action=key.id
        )
        assert f"{key.key_id} is retired, and" in page.text

    actors = [entry["actor"] for entry in team.chain("signingkey.rotated")]
    assert len(set(actors)) == 2
    assert verified(team.chain(), team.get("audit/keys")).first_seq == 1


def test_an_orgs_keys_are_public_and_nothing_else_is(team):
    other = Team.in_a_new_org(team.stack)

    def published(org):
        url = f"{team.stack.url}/.well-known/rensei/orgs/{org}/jwks.json"
        return httpx.get(url, trust_env=False)

    [key] = published(team.me["org"]).json()["keys"]
    assert set(key) == {"kty", "crv", "x", "kid", "use", "alg", "vkey"}
    assert key["kid"] not in json.dumps(published(other.me["org"]).json())
    assert published(uuid4()).status_code == 404
