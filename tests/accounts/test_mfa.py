import subprocess
import sys

import pytest
from websockets import ConnectionClosed

from apps.core.actors import SYSTEM
from apps.orgs.accounts import reset_mfa
from tests.accounts.people import (
    App,
    also_join,
    codes_on,
    entries,
    lands_at,
    require,
    sign_in,
    stranger,
    user_of,
    with_password,
)
from tests.support.team import Team
from tests.support.terminal import A_SHELL, ONLY_INTERACTIVE, Viewer, running_session


def test_with_an_authenticator_neither_a_password_nor_a_link_is_enough(team):
    ada = with_password(team.colleague())
    app = App.added_in(ada.browser())

    browser, page = sign_in(ada, next="/sessions/")
    assert (page.url.path, lands_at(browser)) == ("/sign-in/code/", "/sign-in/")
    assert "is required" in browser.submit("/sign-in/code/").text
    assert "wrong or used" in browser.submit("/sign-in/code/", code="12345").text
    assert browser.submit("/sign-in/code/", code=(code := app.code())).url.path == "/sessions/"

    by_link = ada.browser()
    assert lands_at(by_link) == "/sign-in/"
    assert "wrong or used" in by_link.submit("/sign-in/code/", code=code).text
    assert by_link.submit("/sign-in/code/", code=app.recovery_codes[0]).url.path == "/"
    assert (
        "wrong or used" in ada.browser().submit("/sign-in/code/", code=app.recovery_codes[0]).text
    )

    assert [data for _, data in entries(team, "member.signed_in")] == [
        {"method": "link"},
        {"method": "password", "second_factor": "totp"},
        {"method": "link", "second_factor": "recovery_codes"},
    ]
    assert (
        entries(team, "member.sign_in_failed")
        == [("member.sign_in_failed", {"reason": "wrong_code"})] * 3
    )
    stored = team.stack.sql(
        "SELECT data FROM mfa_authenticator WHERE user_id = %s", [user_of(ada).id]
    )
    assert [(data.get("secret") or data["seed"])[0] for (data,) in stored] == ["v", "v"]
    assert app.key not in str(stored)


def test_codes_are_throttled(team):
    ada = team.colleague()
    app, browser = App.added_in(ada.browser()), stranger(team)
    browser.get(ada.post("sign-in-links")["url"])

    for _ in range(10):
        browser.submit("/sign-in/code/", code="12345")

    assert "Too many wrong" in browser.submit("/sign-in/code/", code=app.code()).text


def test_only_a_browser_that_has_given_a_code_changes_the_authenticator(team):
    ada, other = team.colleague(), Team.in_a_new_org(team.stack)
    also_join(ada, other)
    older, browser = ada.browser(), ada.browser()
    app = App.added_in(browser)

    for page in ("remove", "codes/new"):
        assert older.submit(f"/account/mfa/{page}/").url.path == "/account/code/"
    assert "10 of 10 are unused" in browser.get("/account/mfa/codes/").text
    new_codes = codes_on(browser.submit("/account/mfa/codes/new/"))
    assert "wrong or used" in older.submit("/account/code/", code=app.recovery_codes[0]).text
    older.submit("/account/code/", code=new_codes[0])
    older.submit("/account/mfa/remove/")

    assert lands_at(ada.browser()) == "/"
    kinds = ["mfa.added", "mfa.recovery_codes_replaced", "mfa.confirmed", "mfa.removed"]
    for each in (team, other):
        assert [kind for kind, _ in entries(each, *kinds)] == kinds


def test_an_orgs_rule_holds_in_the_console_the_admin_a_terminal_and_the_api(team, repo):
    run = team.start(repo, workflow=ONLY_INTERACTIVE, agent_command=A_SHELL)
    owner, admin = team.colleague(org_role="owner"), team.colleague(org_role="admin")
    outsider = Team.in_a_new_org(team.stack)
    also_join(admin, outsider)
    session, owners = running_session(run), owner.browser()
    viewer = Viewer(admin, session).sees("ready")
    browser = viewer.browser

    assert "Only an owner" in require(team, browser, "mfa").text
    assert "your own account first" in require(team, owners, "mfa").text
    App.added_in(owners)
    require(team, owners, "mfa")

    for each in (viewer, Viewer(admin, session, browser=browser)):
        with pytest.raises(ConnectionClosed, match="4403"):
            each.answer("nothing")
    assert {lands_at(browser, page) for page in ("/", run.url, "/admin/")} == {"/account/"}
    assert lands_at(outsider.browser(), "/admin/") == "/account/"
    assert admin.refusal("runs", method="GET")["code"] == "mfa_required"
    assert admin.refusal("pairings")["code"] == "no_public_url"
    browser.submit("/org", org=outsider.me["org"])
    assert (lands_at(browser), browser.get(run.url).status_code) == ("/", 404)

    App.added_in(browser := admin.browser())
    assert lands_at(browser, "/admin/") == "/admin/"
    Viewer(admin, session, browser=browser).sees("ready").socket.close()
    admin.post(f"runs/{run.id}/cancel")
    assert entries(team, "signinrules.changed")[0][1] == {"mfa": True, "sso": False}


def test_whoever_has_lost_their_device_gets_back_in_by_an_operator_or_the_host(team):
    ada, operators = with_password(team.colleague(org_role="owner")), with_password(team).browser()
    unused_link = ada.post("sign-in-links")["url"]
    App.added_in(lost := ada.browser())
    App.added_in(operators)
    require(team, lost, "mfa")
    reset = {"action": "reset_mfa", "_selected_action": str(user_of(ada).id)}

    assert lost.submit("/admin/orgs/user/", **reset).status_code == 403
    operators.submit("/admin/orgs/user/", **reset)
    assert lands_at(lost) == "/sign-in/"
    (finder := stranger(team)).get(unused_link)
    assert (lands_at(finder), ada.refusal("sign-in-links")["status"]) == ("/sign-in/", 401)
    App.added_in(found := sign_in(ada)[0])
    assert lands_at(found) == "/"

    command = [sys.executable, "-m", "django", "reset_mfa", "--settings=rensei.settings"]
    subprocess.run([*command, team.me["username"]], env=team.stack.environment, check=True)
    assert lands_at(sign_in(team)[0]) == "/account/"
    actors = "SELECT actor FROM audit_entry WHERE org_id = %s AND type = %s ORDER BY seq"
    for kind in ("mfa.reset", "apikey.revoked"):
        acted = team.stack.sql(actors, [team.me["org"], kind])
        assert acted == [(f"user:{user_of(team).id}",), ("host",)]


def test_a_reset_spares_the_hosts_own_key(team, settings, tmp_path):
    App.added_in(team.browser())
    settings.RENSEI_HOST_KEY_FILE = tmp_path / "api-key"
    settings.RENSEI_HOST_KEY_FILE.write_text(team.key)

    assert reset_mfa(user_of(team), actor=SYSTEM)

    assert lands_at(team.browser()) == "/"


def test_a_secret_that_is_copied_to_another_user_opens_nothing(team):
    ada, bo = team.colleague(), team.colleague()
    app = App.added_in(ada.browser())
    moved = "UPDATE mfa_authenticator SET user_id = %s WHERE user_id = %s"
    team.stack.sql(moved, [user_of(bo).id, user_of(ada).id])

    assert bo.browser().submit("/sign-in/code/", code=app.code()).status_code == 400
