"""The arithmetic, against another way to integrate, and against counting."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from scipy import special, stats

from apps.routing.beliefs import DISCOUNT, Belief, learn, revise
from apps.routing.ranking import FLOOR, distinct, rank


def ranked(*beliefs, seed="seed", cost_weight=0):
    keys = {index: f"arm {index}" for index in range(len(beliefs))}
    known = dict(zip(keys.values(), beliefs, strict=True))
    return rank(keys, known, seed=seed, cost_weight=cost_weight)


def by_quantiles(arm, others, weight):
    rewards = special.betaincinv(arm.alpha, arm.beta, np.arange(0.0005, 1, 0.001))
    levels = [rewards + weight * (other.cost_usd - arm.cost_usd) for other in others]
    beaten = [
        special.betainc(other.alpha, other.beta, level.clip(0, 1))
        for other, level in zip(others, levels, strict=True)
    ]
    return np.prod(beaten, axis=0).mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_chances_of_winning_are_those_of_the_posteriors(seed):
    luck = Random(seed)
    for _ in range(12):
        beliefs, weight = [], luck.choice([0, 0.05, 2])
        for _ in range(luck.randint(2, 5)):
            size, mean = luck.choice([0, 1, 10, 500]), luck.choice([0, 0.7, 0.72, 1, luck.random()])
            beliefs.append(Belief(size * mean, size * (1 - mean), size * luck.random()))

        contenders = ranked(*beliefs, cost_weight=weight).contenders

        assert sum(each.probability for each in contenders) == pytest.approx(1)
        for arm in contenders:
            expected = by_quantiles(arm, [each for each in contenders if each is not arm], weight)
            assert arm.wins == pytest.approx(expected, abs=0.005)
            assert arm.probability >= FLOOR / len(contenders)


def test_arms_are_drawn_as_often_as_the_record_says():
    beliefs = Belief(6, 4), Belief(5, 5), Belief(0, 50)

    drawn = Counter(ranked(*beliefs, seed=str(seed)).drawn for seed in range(1500))

    expected = [1500 * each.probability for each in ranked(*beliefs).contenders]
    assert stats.chisquare([drawn[index] for index in range(3)], expected).pvalue > 0.01
    assert drawn[2] > 0


def test_a_new_arm_earns_work_beside_one_that_is_proven():
    _, newcomer = ranked(Belief(375, 125), Belief()).contenders

    assert newcomer.probability == pytest.approx(0.25, abs=0.01)


def test_cost_counts_only_when_it_is_weighed():
    dear, cheap = Belief(80, 20, spent_usd=400), Belief(70, 30, spent_usd=50)

    assert ranked(dear, cheap).contenders[0].wins > 0.9
    assert ranked(dear, cheap, cost_weight=0.1).contenders[0].wins < 0.01


def test_two_profiles_of_one_model_are_ranked_once():
    assert distinct({0: "a", 2: "b", 3: "a"}) == {0: "a", 2: "b"}


def test_old_evidence_fades_even_for_an_arm_that_gets_no_work():
    beliefs = learn({}, "idle", 0)
    for _ in range(500):
        beliefs = learn(beliefs, "busy", 1)

    assert beliefs["idle"].failures == pytest.approx(DISCOUNT**500)


@pytest.mark.parametrize("seed", range(5))
def test_a_revised_reward_leaves_what_the_right_one_would_have(seed):
    luck = Random(seed)
    history = [(luck.choice("abc"), luck.random(), luck.random()) for _ in range(60)]
    revised, direct = {}, {}
    for arm, first, last in history:
        revised, direct = learn(revised, arm, first), learn(direct, arm, last)

    for turn, (arm, first, last) in luck.sample(list(enumerate(history, 1)), len(history)):
        revised = revise(revised, arm, last - first, turn=turn)

    for arm, belief in direct.items():
        assert vars(revised[arm]) == pytest.approx(vars(belief))
