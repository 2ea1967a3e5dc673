"""Replicas are grown by random histories of changes and syncs, so each state is a real one."""

import random
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.collab.crdts import GCounter, GSet, LWWMap, LWWRegister, ORSet, VectorClock
from apps.collab.world import WorldModel

NODES = ("ada", "bo", "cy")


def _speak(world, node, item, stamp):
    if (proposals := world.proposals()) and item == "a":
        return world.close(node, proposals[0].id, "accepted")
    if proposals and item == "b":
        return world.vote(node, proposals[-1].id, in_favour=bool(stamp[0] % 2))
    return world.post(node, "summary" if stamp[0] % 2 else "proposal", item, voters=NODES)[0]


CHANGES = {
    GCounter: lambda value, node, item, stamp: value.increment(node),
    VectorClock: lambda value, node, item, stamp: value.increment(node),
    GSet[str]: lambda value, node, item, stamp: value.add(item),
    LWWRegister[str]: lambda value, node, item, stamp: value.set(item, stamp),
    LWWMap[str]: lambda value, node, item, stamp: value.set(item, node, stamp),
    ORSet[str]: lambda value, node, item, stamp: (
        value.remove(item) if item in value.members else value.add(item, stamp)
    ),
    WorldModel: _speak,
}
every_kind = pytest.mark.parametrize("kind", CHANGES, ids=lambda kind: kind.__name__)
nodes = st.sampled_from(NODES)
histories = st.lists(st.tuples(nodes, st.sampled_from("abc"), st.none() | nodes), max_size=25)


def play(kind, history):
    """The replicas, and every state that one of them has had. A step with no peer is cut off."""
    replicas, times, sent = dict.fromkeys(NODES, kind()), dict.fromkeys(NODES, 0), []
    for node, item, peer in history:
        times[node] += 1
        replica = replicas[node].merge(replicas[peer]) if peer else replicas[node]
        replicas[node] = CHANGES[kind](replica, node, item, (times[node], node))
        sent.append(replicas[node])
    return list(replicas.values()), sent


@every_kind
@settings(max_examples=40)
@given(histories)
def test_merging_is_commutative_associative_and_idempotent(kind, history):
    (a, b, c), _ = play(kind, history)

    assert a.merge(b) == b.merge(a)
    assert a.merge(b).merge(c) == a.merge(b.merge(c))
    assert a.merge(a) == a
    assert kind.model_validate_json(a.model_dump_json()) == a


@every_kind
@settings(max_examples=40)
@given(histories, st.integers(0, 1000))
def test_replicas_converge_under_partitions_reordering_and_repeats(kind, history, seed):
    replicas, sent = play(kind, history)
    chance, healed = random.Random(seed), []
    for replica in replicas:
        arriving = [*replicas, *chance.choices(sent or replicas, k=10)]
        chance.shuffle(arriving)
        healed.append(reduce(kind.merge, arriving, replica))

    assert healed[0] == healed[1] == healed[2]
    if kind is GCounter:
        assert healed[0].value == len(history)
    if kind is GSet[str]:
        assert healed[0].members == {item for _, item, _ in history}


def test_an_addition_wins_over_a_removal_that_had_not_seen_it():
    shared = ORSet[str]().add("x", (1, "ada"))

    assert shared.merge(shared.remove("x")).members == set()
    assert shared.remove("x").merge(shared.add("x", (1, "bo"))).members == {"x"}


def test_an_answer_is_read_after_its_question_and_a_later_summary_stands():
    asked, question = WorldModel().post("zed", "summary", "First.")
    answered, answer = asked.post("ada", "summary", "Second.")
    apart, _ = WorldModel().post("bo", "observation", "Meanwhile.")

    merged = apart.merge(answered).merge(asked)

    order = merged.thoughts.in_order()
    assert (len(order), merged.summary.value) == (3, "Second.")
    assert order.index(question) < order.index(answer)
