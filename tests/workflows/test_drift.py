"""`repo.drift`, in the built-in template."""

from tests.codeintel.test_architecture import LAYERED
from tests.support.agents import agent

DEVELOP = """
if [ "$RENSEI_ATTEMPT" = 1 ]; then
    echo 'import shop.tax' > base/money.py; echo 'import web.forms' > 'base/<b>@all.py'
elif [ "$RENSEI_ATTEMPT" = 2 ]; then
    echo 'cents = 100' > base/money.py; rm base/*all.py
else
    yes '#' | head -c 600000 > base/clock.py
fi
"""


def test_drift_reaches_the_reviewer_and_the_signer_and_goes_when_it_is_mended(team, repo):
    repo.commit(LAYERED)

    run = team.run_until_signoff(repo, agent_command=agent(develop=DEVELOP))

    [pull], browser = team.all("pull-requests"), team.browser()
    page, prompt = browser.get(run.url).text, run.session("review")["given"]["prompt"]
    shown, inbox = team.cli("show", run.id).stdout, browser.get("/inbox/").text
    cycle = "New import cycle: base/money.py:1 -> shop/tax.py -> base/money.py."
    assert all(cycle in text for text in (prompt, run.reason, pull["body"], shown))
    assert "against the grain: base/<b>@all.py:1 imports web/forms.py, but" in prompt
    assert page.count("New import cycle") >= 2  # In the question, and beside the evidence.
    assert "New import cycle" in inbox
    assert "<b>@all" not in page + inbox
    assert run.attempts == 1

    run.reject("Keep base at the bottom.").settle()

    reports = [step["output"] for step in run.steps if step["node"] == "drift"]
    assert [(each["drifted"], each["incomplete"]) for each in reports] == [(True, ""), (False, "")]
    assert "New import cycle" not in run.reason + team.all("pull-requests")[0]["body"]

    run.reject("Add the table of time zones.").settle()

    assert run.waiting_for == "signoff"
    assert "incomplete: base/clock.py could not be read within the limits." in run.reason
