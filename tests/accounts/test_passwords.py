import subprocess
import sys

from tests.accounts.people import (
    PASSWORD,
    also_join,
    entries,
    lands_at,
    sign_in,
    stranger,
    with_password,
)
from tests.support.team import Team


def test_all_that_happens_to_an_account_is_on_the_chain_of_each_of_its_orgs(team):
    ada, other = with_password(team.colleague()), Team.in_a_new_org(team.stack)
    also_join(ada, other)
    new = {"password1": "a staple and a horse", "password2": "a staple and a horse"}

    assert "do not match" in sign_in(ada, "a guess")[1].text
    browser, page = sign_in(ada, next="//elsewhere.test/")
    phone = ada.browser()
    assert page.url == f"{team.stack.url}/"
    assert "successfully" in browser.submit("/account/password/", oldpassword=PASSWORD, **new).text
    assert (lands_at(browser), lands_at(phone)) == ("/", "/sign-in/")
    browser.submit("/sign-out/")

    kinds = "member.sign_in_failed", "member.signed_in", "user.changed", "member.signed_out"
    assert entries(team, *kinds) == entries(other, *kinds)
    assert [
        (kind, data.get("method") or data.get("reason")) for kind, data in entries(team, *kinds)
    ] == [
        ("member.sign_in_failed", "wrong_password"),
        ("member.signed_in", "password"),
        ("member.signed_in", "link"),
        ("user.changed", None),
        ("member.signed_out", None),
    ]


def test_guesses_are_throttled_for_an_account_and_for_an_address(team):
    ada, bo = with_password(team.colleague()), with_password(team.colleague())
    guesser = stranger(team)

    for _ in range(10):
        assert "do not match" in sign_in(ada, "a guess", browser=guesser)[1].text
    assert "Too many wrong" in sign_in(ada)[1].text
    assert lands_at(ada.browser()) == "/"
    assert len(entries(team, "member.sign_in_failed")) == 10

    for _ in range(40):  # These are refused before any hashing, and count against the address.
        sign_in(ada, "a guess", browser=guesser)
    assert "Too many wrong" in sign_in(bo, browser=guesser)[1].text
    assert sign_in(bo)[1].url.path == "/"


def test_nobody_signs_up_and_a_link_gives_no_password(team):
    for path in ("signup", "password/reset", "password/set", "email", "3rdparty"):
        for prefix in ("account", "accounts"):
            assert stranger(team).get(f"/{prefix}/{path}/").status_code == 404
    team.stack.sql("UPDATE orgs_user SET password = '!' WHERE username = %s", [team.me["username"]])

    assert "You have no password" in team.browser().get("/account/password/").text


def test_the_deployment_checks_find_nothing_at_an_https_address(stack, tmp_path):
    def check(url):
        command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level=DEBUG"]
        given = {"RENSEI_HOME": str(tmp_path), "RENSEI_PUBLIC_URL": url}
        given["RENSEI_SECRET_KEY"] = stack.state["settings"]["RENSEI_SECRET_KEY"]
        return subprocess.run(
            [*command, "--settings=rensei.settings"],
            env=stack.environment | given,
            capture_output=True,
            text=True,
        )

    assert "no issues (0 silenced)" in check("https://rensei.example.com").stdout
    assert "security.W008" in check("http://rensei.example.com").stderr
