"""Modes, switches, the record and its rewards, on a real database."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from apps.profiles.arms import Arm
from apps.profiles.cascade import Overrides
from apps.routing import rewards, selectors
from apps.routing.beliefs import learn
from apps.routing.explanation import Record, mismatches
from apps.routing.models import Decision, Evidence, Posterior
from apps.routing.services import Work, route
from tests.support.team import Team

FIRST, SECOND = (Arm(harness="command", command=name) for name in ("first", "second"))


class Router:
    def __init__(self, team):
        self.team, self.project = team, team.post("projects", name="App", slug="app")["id"]

    def work(self, *arms, **options):
        return Work(self.project, "development", Overrides(run=arms or [FIRST, SECOND]), **options)

    def decide(self, *arms, **options):
        with self.team.inside():
            return route(self.work(*arms, **options))

    def favour_the_second(self):
        first, second = (self.decide(arm).arm_key for arm in (FIRST, SECOND))
        with self.team.inside():
            Posterior.objects.create(work_type="development", arm_key=first, failures=50)
            Posterior.objects.create(work_type="development", arm_key=second, successes=50)


@pytest.fixture
def router(team):
    return Router(team)


def test_shadow_only_records_and_live_chooses_until_a_kill_switch(stack, team, router):
    router.favour_the_second()
    shadow = [router.decide() for _ in range(6)]
    assert {(each.basis, each.chosen, each.propensity) for each in shadow} == {("shadow", 0, 1)}
    assert 1 in {each.ranked.drawn for each in shadow}

    assert "The mode is live" in team.cli("routing", "mode", "live").stdout
    live = [router.decide() for _ in range(6)]
    assert all(each.chosen == each.ranked.drawn for each in live)
    drawn = next(each for each in live if each.chosen == 1)
    assert (drawn.arm, drawn.propensity) == (SECOND, pytest.approx(0.99))
    assert drawn.has_a_spare_arm
    for fixed in (router.decide(FIRST), router.decide(pinned=True)):
        assert (fixed.basis, fixed.arm, fixed.propensity) == ("pinned", FIRST, 1)

    neighbour = Router(Team.in_a_new_org(stack, operator=False))
    team.cli("routing", "kill")
    killed = router.decide()
    assert (killed.basis, killed.chosen, killed.ranking) == ("killed", 0, None)
    assert [each.mean for each in neighbour.decide().ranked.contenders] == [0.5, 0.5]
    team.post("routing/restore")
    assert router.decide().basis == "live"

    team.post("routing/kill", everywhere=True)
    try:
        assert neighbour.team.post("routing/restore")["killed_everywhere"]
        assert neighbour.team.refusal("routing/restore", everywhere=True)["status"] == 403
        assert neighbour.decide().basis == router.decide().basis == "killed"
    finally:
        team.cli("routing", "restore", "--everywhere")
    assert neighbour.decide().basis == "shadow"
    assert len(team.chain("killswitch.created")) == 2


def test_a_cost_weight_turns_work_to_the_cheaper_arm(team, router):
    router.favour_the_second()
    with team.inside():
        Posterior.objects.filter(successes=50).update(spent_usd=500)

    team.cli("routing", "cost-weight", "0.2")

    assert router.decide().ranked.probability_of(0) > 0.98
    for bad in (-1, 101, "nan", "much"):
        assert team.refusal("routing/configure", cost_weight=bad)["status"] == 400
    assert "$10.00 a session" in team.cli("routing", "status").stdout


def test_an_arm_that_crashes_is_kept_while_there_is_no_other(router):
    twice = {"crashed_arms": [FIRST, FIRST]}

    assert router.decide(**twice).arm == SECOND
    assert router.decide(FIRST, Arm(profile="misspelt"), **twice).arm == FIRST


def test_a_decision_is_rebuilt_from_its_record_and_a_changed_one_is_caught(team, router, tmp_path):
    team.post("routing/configure", mode="live")
    decision = router.decide(Arm(profile="misspelt"), FIRST, SECOND)

    record = json.loads(team.cli("routing", "explain", str(decision.id), "--json").stdout)

    entry = team.chain("routing.decided")[-1]["data"]
    assert record["matches"]
    assert (entry["ranking"], entry["propensity"]) == (record["ranking_digest"], "0.5")
    ranking = record["ranking"]
    first = ranking["contenders"][0]
    other = 3 - record["chosen"]
    pools = [{"pool": name, "provider": "local", "isolation": "sealed"} for name in "ab"]
    jumped = {"needs": {"runtime": "any"}, "preference": [], "options": pools, "chosen": "b"}
    for change, complaint in [
        ({"placement": jumped}, "the first that could take it is a"),
        ({"propensity": 0.9}, "The propensity"),
        ({"chosen": other}, "was chosen"),
        ({"chosen": 0}, "no usable"),
        ({"ranking": None}, "has a ranking"),
        ({"ranking": ranking | {"drawn": other}}, "The seed draws"),
        ({"ranking": ranking | {"contenders": [first]}}, "not the usable ones"),
    ]:
        assert complaint in " ".join(mismatches(Record(**record | change)))

    first["alpha"] = 9
    (saved := tmp_path / "record.json").write_text(json.dumps(record), encoding="utf-8-sig")
    nowhere = {"RENSEI_HOME": str(tmp_path)}
    offline = team.cli("routing", "explain", str(saved), env=nowhere)
    assert offline.returncode == 1
    assert "excluded at intent: unknown_profile" in offline.stdout
    assert f"chance of winning of {first['key']} is 0.500000, and should be" in offline.stdout
    saved.write_text("[]")
    assert "no routing record" in team.cli("routing", "explain", str(saved)).stderr


def test_a_decision_from_before_ranking_still_explains_and_earns_nothing(team, router):
    arms = [{"arm": FIRST.model_dump(), "excluded": why} for why in ("policy", None)]
    [(old,)] = team.stack.sql(
        "INSERT INTO routing_decision "
        "(id, created_at, org_id, project_id, work_type, scope, candidates, chosen, policy_hash) "
        "VALUES (gen_random_uuid(), now(), %s, %s, 'qa', 'org', %s, 1, '') RETURNING id",
        [team.me["org"], router.project, json.dumps(arms)],
    )

    with team.inside():
        rewards.record_survival(old, day=1, lines_total=4, lines_surviving=4)
        assert Decision.objects.get().arm == FIRST

    said = team.cli("routing", "explain", str(old)).stdout
    assert "excluded: policy" in said
    assert "it matches" in said
    assert team.get("routing/status")["posteriors"] == []


def test_a_decision_counts_once_and_its_latest_evidence_stands(team, router):
    decision = router.decide(FIRST)

    def survive(day, lines):
        try:
            with team.inside():
                rewards.record_survival(decision.id, day=day, lines_total=10, lines_surviving=lines)
        finally:
            connections.close_all()
        [posterior] = team.get("routing/status")["posteriors"]
        return posterior["rewards"], posterior["alpha"], posterior["beta"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(survive, [1] * 4, [10] * 4)) == {(1, 2, 1)}
    assert survive(30, 0) == (1, 1, 2)
    assert survive(7, 10) == survive(30, 10) == (1, 1, 2)
    assert survive(90, 5) == (1, 1.5, 1.5)


def test_stored_posteriors_follow_the_benchmarks_and_the_log_can_be_evaluated(team, router):
    team.post("routing/configure", mode="live")
    luck, expected, queries = Random(0), {}, set()
    with team.inside():
        for turn in range(24):
            with CaptureQueriesContext(connection) as made:
                decision = route(router.work())
            queries |= {len(made)} if turn else set()
            value = float(luck.random() < 0.6)
            rewards.record(Evidence(decision=decision, kind="tests", number=1, value=value))
            expected = learn(expected, decision.arm_key, value)
        assert selectors.beliefs_about("development") == expected
    router.decide()

    found = team.get("routing/evaluation")

    assert len(queries) == 1
    assert (found["decisions"], found["without_reward"]) == (25, 1)
    assert "effective sample 24 of 24" in team.cli("routing", "evaluate").stdout
    assert team.colleague().get("routing/evaluation")["decisions"] == 0
