"""`make bench NAME=soak`, in short."""

import subprocess
from dataclasses import replace

import pytest

from benchmarks.soak import expendable_stack, soak
from benchmarks.soaking import evidence, load
from benchmarks.soaking.faults import KINDS
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory):
    no_model = str(tmp_path_factory.mktemp("embedder"))
    with expendable_stack(RENSEI_RECONCILE_SECONDS="1", RENSEI_EMBEDDER=no_model) as stack:
        yield stack


@pytest.fixture(scope="module")
def outcome(own_stack):
    return soak(own_stack, tickets=6, rounds=1, seed=1, at_once=4)


def test_nothing_is_lost_stuck_or_done_twice_while_every_part_is_killed(outcome):
    assert {name: found for name, found in outcome.findings.items() if found} == {}
    assert set(outcome.struck) == set(KINDS)
    assert outcome.sessions["crashed"] >= 1
    assert all(ticket.deliveries > 1 for ticket in outcome.tickets)
    assert any(ticket.clicks > 1 for ticket in outcome.tickets)


def test_the_soak_sees_each_kind_of_harm(own_stack, outcome):
    repeated, unsigned, signed_late, unmerged, *others = outcome.tickets
    never_sent = load.Ticket("soak-99", repeated.org)
    signoffs = [replace(each, base_then="main") for each in signed_late.signoffs]
    tickets = [repeated, replace(unsigned, signoffs=[]), replace(signed_late, signoffs=signoffs)]
    tickets += [unmerged, replace(unmerged, org=unsigned.org), never_sent, *others]
    load.deliver(repeated, delivery="another id")
    eventually(lambda: len(own_stack.sql("SELECT FROM workflows_run")) > len(outcome.tickets))
    cut, doubled, _ = (folder / "export" for folder in outcome.exports)
    cut.write_text("".join(cut.read_text().splitlines(keepends=True)[:-20]))
    doubled.write_text(doubled.read_text() * 2)
    (lock := repeated.org.repository / "refs/heads/other.lock").touch()

    with (
        (own_stack.home.logs / "worker.log").open("a") as log,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd="/", stderr=log) as like_a_nursery,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=own_stack.home.path) as like_a_runner,
    ):
        found = evidence.examine(own_stack, tickets, outcome.exports)

    def named_in(count):
        return {finding.split()[0].removesuffix(":") for finding in found[count]}

    assert named_in("lost") == {never_sent.name, unmerged.name}
    assert named_in("stuck") == {repeated.name}
    assert named_in("duplicated") == {repeated.name, *evidence.ONCE_FOR_EACH}
    assert named_in("unsigned_merges") == {unsigned.org.name, signed_late.org.name}
    for stray in (like_a_nursery, like_a_runner):
        assert any(f"pid={stray.pid}," in each for each in found["stray_processes"])
    assert found["broken_chains"] == [cut.parent.name, doubled.parent.name]
    assert str(lock) in found["leftovers"]
