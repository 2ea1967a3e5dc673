import pytest

from apps.profiles.models import Profile
from apps.profiles.presets import PRESETS
from apps.profiles.tokens import Usage, price
from tests.gateway.caller import add_profile, ask, assign, start
from tests.support.agents import ONLY_IMPLEMENT, agent
from tests.support.waiting import eventually


@pytest.mark.parametrize("preset", PRESETS)
def test_a_presets_models_are_in_the_price_list_and_the_strongest_is_dearest(preset):
    profiles = [Profile(provider=provider, model=model) for provider, model in PRESETS[preset]]
    usage = Usage(input_tokens=1000, output_tokens=1000)

    strongest, *others = (price(profile.access(), usage) for profile in profiles)

    assert all(0 < other < strongest for other in others)


def test_a_preset_fills_the_tiers_and_another_keeps_their_roles(team):
    first = team.cli(
        "tiers", "preset", "mixed", "--json", env={"CEREBRAS_API_KEY": "k" * 20}
    ).json()
    assert [(tier["name"], tier["has_key"]) for tier in first] == [
        ("powerful_and_smart", False),
        ("fast_and_cheap", False),
        ("blazing_fast", True),
    ]
    taken = team.refusal(f"tiers/{first[2]['id']}", method="PATCH", roles=["implementer"])
    assert "fast_and_cheap has the role implementer" in taken["message"]
    team.patch(f"tiers/{first[2]['id']}", roles=["mine"])

    team.post("tiers/preset", preset="openai")

    assert "openai:gpt-6-luna (its key is missing)  mine" in team.cli("tiers", "list").stdout


def test_a_tier_stands_for_a_profile_takes_its_roles_and_has_its_own_cost(team, repo, model):
    add_profile(team, "small", model, input_price="100", output_price="1000")
    tier = team.post("tiers", name="blazing_fast", profile="small")
    assign(team, agent(develop=f"{ask()}; touch x"), "blazing_fast")

    assert start(team, repo, workflow=ONLY_IMPLEMENT).settle().status == "succeeded"

    [line] = team.get("usage", by="tier")["results"]
    assert (line["tier"], line["calls"], float(line["cost_usd"])) == ("blazing_fast", 1, 0.2)
    team.patch(f"tiers/{tier['id']}", roles=["implementer"])
    by_role = start(team, repo, workflow=ONLY_IMPLEMENT)
    eventually(by_role.sessions)
    decided = team.chain("routing.decided")[1]["data"]
    assert (decided["scope"], decided["candidates"][0]["harness"]) == ("card", "native")
    team.request("POST", f"runs/{by_role.id}/cancel")
