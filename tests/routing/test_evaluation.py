from dataclasses import replace
from random import Random

import pytest

from apps.routing.beliefs import Belief
from apps.routing.evaluation import Trial, evaluate
from apps.routing.ranking import draw, rank

CHANCES = {"a": 0.4, "b": 0.8}
KEYS = dict(enumerate(CHANCES))
LEANS_TO_A = rank(KEYS, {"a": Belief(6, 4), "b": Belief(4, 6)}, seed="")


def log_of(size, *, live, seed=0):
    luck = Random(seed)
    arms = [KEYS[draw(LEANS_TO_A.contenders, f"{seed}/{n}") if live else 0] for n in range(size)]
    return [Trial(LEANS_TO_A, live, arm, float(luck.random() < CHANCES[arm])) for arm in arms]


def estimates(trials):
    return {each.policy: each for each in evaluate(trials)}


def test_the_estimates_are_the_textbook_ones():
    rare = LEANS_TO_A.probability_of(1)
    rows = [("b", 1)] * 9 + [("b", 0)] * 3 + [("a", 1)] * 38

    found = estimates([Trial(LEANS_TO_A, True, *row) for row in rows])["always b"]

    assert found.ips == pytest.approx(9 / rare / 50)
    assert (found.snips, found.effective_sample_size) == pytest.approx((0.75, 12))


def test_intervals_cover_the_true_value_and_tell_the_arms_apart():
    found = [estimates(log_of(600, live=True, seed=seed)) for seed in range(40)]

    for arm, chance in CHANCES.items():
        intervals = [each[f"always {arm}"].interval for each in found]
        assert sum(low <= chance <= high for low, high in intervals) >= 38
    assert sum(each["always b"].interval[0] > CHANCES["a"] for each in found) >= 36


def test_a_shadow_log_answers_only_for_the_arm_that_was_used():
    found = estimates(log_of(200, live=False))

    assert found["always a"].snips == pytest.approx(0.4, abs=0.1)
    for policy in ("ranking", "always b"):
        assert (found[policy].ips, found[policy].unsupported) == (None, 200)
        assert "Each choice was fixed" in found[policy].why_not


def test_shadow_decisions_do_not_dilute_what_live_ones_show():
    live = log_of(300, live=True)

    mixed = estimates(log_of(300, live=False, seed=1) + live)["always b"]

    assert (mixed.ips, mixed.unsupported) == (estimates(live)["always b"].ips, 300)


def test_an_arm_whose_sessions_mostly_crash_does_not_inflate_another():
    log = log_of(2000, live=True)
    crashed = [
        replace(trial, reward=None) if trial.arm == "a" and number % 10 else trial
        for number, trial in enumerate(log)
    ]

    found = estimates(crashed)

    assert found["always b"].ips == pytest.approx(estimates(log)["always b"].ips)
    for arm, chance in CHANCES.items():
        low, high = found[f"always {arm}"].interval
        assert low <= chance <= high


def test_a_thin_log_gives_no_figure():
    found = estimates(log_of(15, live=True))["always b"]

    assert (found.snips, found.interval) == (None, None)
    assert "effective sample" in found.why_not
