"""The rules, the fence and the statistics."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.learning import rules
from apps.learning.holdout import Outcome, measures_of
from apps.learning.intervals import difference_of_rates, rate
from apps.learning.reading import lessons_in
from apps.memory import notes
from apps.memory.models import MAX_TEXT_CHARACTERS, Observation
from apps.memory.wording import says_the_same, terms_of

RULE = "Keep every price of an invoice in whole cents, as an integer"


@pytest.mark.parametrize(
    ("other", "is_the_same"),
    [
        ("Please keep every price of the invoice in whole cents as an integer!", True),
        (f"Always {RULE}", True),
        (f"Never {RULE}", False),
        (f"Don't {RULE}", False),
        (f"Rarely {RULE}", False),
        (RULE.replace("cents", "euros"), False),
        (f"{RULE} in v2", False),
        (f"{RULE} and round each total down before the tax is added", False),
    ],
)
def test_near_duplicates_are_told_from_contradictions(other, is_the_same):
    assert says_the_same(RULE, other) is says_the_same(other, RULE) is is_the_same


@pytest.mark.parametrize(
    ("rule", "negation"),
    [("Preise in ganzen Cent speichern", "Nie"), ("храните все цены в целых центах", "Не")],
)
def test_a_negation_in_another_language_is_no_repeat(rule, negation):
    assert not says_the_same(rule, f"{negation} {rule}")
    assert says_the_same(rule, f"{rule.upper()}!")


def test_a_name_is_searched_by_whole_and_in_parts():
    assert {*terms_of("tax.rateFor")} == {"taxratefor", "tax", "ratefor", "rate", "for"}
    assert {*terms_of("金額は")} < {*terms_of("金額は整数で")}


def test_a_remark_is_kept_point_by_point_without_its_assent_or_its_code():
    remark = (
        "\ufeffLooks good to me, thanks!\r\n\r\nA few things to change:\r\n"
        "- Never log a customer's address.\r\n- Shorter functions\r\n  would read better.\r\n"
        "```\r\nprint('a sample that is long enough')\r\n```\r\n1. 金額は整数で保存する"
    )

    assert rules.from_a_remark(remark) == [
        ("convention", "Never log a customer's address."),
        ("preference", "Shorter functions would read better."),
        ("preference", "金額は整数で保存する"),
    ]
    assert not rules.from_a_remark("grace: Changes requested.")
    assert not rules.from_a_remark("grace: src/tax.py:12: Rename it.")
    long = rules.from_a_remark("This sentence is of an ordinary length. " * 30)
    assert len(long) > 1
    assert all(len(each.text) <= MAX_TEXT_CHARACTERS for each in long)


def test_of_a_pass_only_what_says_it_is_a_lesson_is_kept():
    summary = "Added the column to the table. I chose a trigger, as signals miss bulk updates."

    passed = rules.from_a_summary(summary, verdict="passed", is_a_review=False)

    assert passed == [("decision", "I chose a trigger, as signals miss bulk updates.")]
    gave_up = rules.from_a_summary("The lock is held twice.", verdict="failed", is_a_review=False)
    assert gave_up == [("failed_approach", "The lock is held twice.")]


def test_a_models_answer_is_read_through_its_prose_and_its_mistakes():
    answer = (
        'Sure!\n```json\n[{"kind": "order", "text": "a"}, {"kind": "fragile", "text": "b"}, {"k'
    )

    assert lessons_in(answer) == [("fragile", "b")]


HOSTILE = st.lists(st.sampled_from(["```", "`", "\n", "\r", "\u2028", "# Orders", "é", " a"]))


@settings(max_examples=40)
@given(st.lists(HOSTILE.map("".join), max_size=8), st.integers(200, 800))
def test_notes_stay_in_their_fence_and_within_the_budget(texts, budget):
    ranked = [Observation(text=text, paths=[text]) for text in texts]

    given = notes.within(budget, ranked, redact=str)

    assert notes.tokens_in(given.text) <= budget
    if given.observations:
        opening, *lines, closing = given.text.splitlines()[4:]
        assert opening == closing
        assert len(lines) == len(given.observations)
        assert all(line.startswith("- [") and closing not in line for line in lines)


def test_the_intervals_of_rates_are_wilsons_and_newcombes():
    gap = difference_of_rates([1] * 56 + [0] * 14, [1] * 48 + [0] * 32, 0.95)

    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert rate([0] * 20, 0.95).high == pytest.approx(0.1611, abs=1e-4)


def tickets(draw, count, *, scale=1.0, passes=0.6):
    sizes = (scale * draw.lognormvariate(3, 0.6) for _ in range(count))
    return [Outcome(round(size), draw.random() < passes, size / 20) for size in sizes]


def verdicts(with_memory, without):
    return [each.verdict for each in measures_of(with_memory, without)]


def test_no_gain_is_claimed_that_the_tickets_do_not_show():
    draw = random.Random(1)

    trials = [verdicts(tickets(draw, 120), tickets(draw, 30)) for _ in range(300)]

    assert sum(found != ["unclear"] * 3 for found in trials) <= 0.05 * len(trials)
    helped = tickets(draw, 200, scale=0.5, passes=0.9)
    assert verdicts(helped, tickets(draw, 100)) == ["better"] * 3
    assert verdicts(tickets(draw, 100), helped) == ["worse"] * 3
    assert verdicts(helped, tickets(draw, 29)) == ["too_few"] * 3
    assert verdicts([Outcome(1, True, None), *helped], helped)[2] == "not_measured"
