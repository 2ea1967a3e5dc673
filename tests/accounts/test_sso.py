import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connections

from apps.console.accounts.transport import MAX_CALLS_AT_ONCE, guarded_session
from apps.core.errors import Unavailable
from apps.orgs.models import User
from apps.orgs.sso import provider_of
from tests.accounts.people import (
    PASSWORD,
    App,
    add_provider,
    also_join,
    entries,
    lands_at,
    require,
    sign_in,
    slug_of,
    stranger,
    through_provider,
    user_of,
    with_password,
)
from tests.accounts.provider import ANOTHER_KEY, CLIENT_SECRET, Provider
from tests.support.team import Team
from tests.support.waiting import eventually


def link(person, team=None):
    browser = person.browser()
    assert "Confirmed by" in through_provider(browser, org=slug_of(team or person)).text
    return browser


def by_sso(team, **fields):
    browser = stranger(team)
    return browser, through_provider(browser, org=slug_of(team), **fields)


def change_provider(team, browser, **fields):
    query = "SELECT id FROM orgs_identityprovider WHERE org_id = %s"
    [(row,)] = team.stack.sql(query, [team.me["org"]])
    usual = {"org": team.me["org"], "name": "Okta", "client_id": "rensei"}
    return browser.submit(f"/admin/orgs/identityprovider/{row}/change/", **usual | fields)


def test_an_invited_person_joins_and_comes_back_by_single_sign_on(team, provider):
    taken = team.me["username"]
    provider.claims |= {
        "preferred_username": taken,
        "email": "a@example.com",
        "email_verified": True,
    }
    invitation = team.post("invitations", name="Ada")["url"]

    assert "linked to nobody" in by_sso(team)[1].text
    assert through_provider(stranger(team), invitation, sso="").url.path == "/"
    assert by_sso(team, next="/sessions/")[1].url.path == "/sessions/"

    newest = team.all("members")[0]
    user = User.objects.get(username=newest["username"])
    assert user.username != taken
    assert (user.email, user.has_usable_password()) == ("a@example.com", False)
    assert stranger(team).get(invitation).status_code == 404
    assert [data for _, data in entries(team, "member.signed_in")][-2:] == [{"method": "sso"}] * 2
    assert len(entries(team, "sso.linked")) == 1
    assert [data["purpose"] for _, data in entries(team, "secret.used")] == ["sign_in"]
    assert CLIENT_SECRET not in str(team.stack.sql("SELECT * FROM orgs_identityprovider"))

    [(row,)] = team.stack.sql(
        "SELECT id FROM orgs_linkedidentity WHERE member_id = %s", [newest["id"]]
    )
    owners, unlink = team.browser(), f"/admin/orgs/linkedidentity/{row}/delete/"
    assert "no other way to sign in" in owners.submit(unlink, post="yes").text

    team.patch(f"members/{newest['id']}", is_active=False)
    assert "Your access has ended" in by_sso(team)[1].text
    owners.submit(unlink, post="yes")
    assert len(entries(team, "sso.unlinked")) == 1


def test_a_slow_provider_holds_no_connection_and_few_threads(team, provider):
    answer, may_answer = provider.openid_configuration, Event()
    provider.openid_configuration = lambda *call: may_answer.wait(10) and answer(*call)
    slug, asked = slug_of(team), len(provider.paths)

    def call():
        session = guarded_session(provider_of(slug))
        session.get(f"{provider.url}/.well-known/openid-configuration")
        return connections["owner"].connection

    with ThreadPoolExecutor(MAX_CALLS_AT_ONCE) as pool:
        calls = [pool.submit(call) for _ in range(MAX_CALLS_AT_ONCE)]
        eventually(lambda: len(provider.paths) == asked + MAX_CALLS_AT_ONCE)
        with pytest.raises(Unavailable, match="Too many sign-ins"):
            call()
        may_answer.set()

    assert {call(), *(each.result() for each in calls)} == {None}


def test_an_address_links_nobody_and_an_unverified_one_is_not_kept(team, provider):
    User.objects.filter(username=team.colleague().me["username"]).update(email="bo@example.com")

    provider.claims |= {"email": "bo@example.com", "email_verified": True}
    assert "linked to nobody" in by_sso(team)[1].text
    provider.claims |= {"email_verified": False}
    through_provider(stranger(team), team.post("invitations", name="Ada")["url"], sso="")

    members = team.all("members")
    assert (len(members), User.objects.get(username=members[0]["username"]).email) == (3, "")


def test_a_provider_signs_in_no_operator_and_nobody_of_another_org(team, provider):
    shared, other = team.colleague(), Team.in_a_new_org(team.stack)
    also_join(shared, other)

    for person in (team, shared):
        provider.claims = {"sub": person.me["id"]}
        link(person)
        browser, page = by_sso(team)
        assert "reaches beyond this organisation" in page.text
        assert lands_at(browser) == "/sign-in/"

    assert [kind for kind, _ in entries(other, "sso.linked", "member.sign_in_failed")] == [
        "sso.linked",
        "member.sign_in_failed",
    ]
    add_provider(other, other.browser(), provider.url)
    assert "linked to nobody" in by_sso(other)[1].text


def test_an_account_that_a_provider_has_signed_in_stays_in_its_org(team, provider):
    ada, other = team.colleague(), Team.in_a_new_org(team.stack)
    link(ada)
    browser, operator, user = by_sso(team)[0], other.browser(), user_of(ada)

    joined = browser.submit(other.post("invitations", name="Ada")["url"])
    member = {"org": other.me["org"], "user": user.id, "role": "member"}
    added = operator.submit("/admin/orgs/member/add/", **member)
    raised = operator.submit(
        f"/admin/orgs/user/{user.id}/change/", username=user.username, is_superuser="on"
    )

    assert "belongs to another organisation" in joined.text
    assert "belongs to another organisation" in added.text
    assert "Make them another account" in raised.text
    assert len(other.all("members")) == 1


def test_a_token_that_is_wrong_in_any_way_signs_nobody_in(team, provider):
    link(team.colleague())
    good = vars(provider).copy()
    faults = [
        {"key": ANOTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": CLIENT_SECRET * 2, "algorithm": "HS256"},
        *(
            {"claims": {"sub": "ada"} | claim}
            for claim in (
                {"iss": "https://elsewhere.test"},
                {"aud": "another"},
                {"azp": "another"},
                {"exp": int(time.time()) - 600},
                {"exp": None},
                {"nonce": "another"},
                {"nonce": None},
                {"sub": None},
                {"sub": "a\0"},
            )
        ),
    ]

    for fault in faults:
        vars(provider).update(good | fault)
        browser, page = by_sso(team)
        assert "its ID token is not valid" in page.text, fault
        assert lands_at(browser) == "/sign-in/"

    vars(provider).update(good)
    browser, page = by_sso(team)
    callback = page.history[-1].url
    assert page.url.path == "/"
    for each in (browser, stranger(team)):
        assert "too old, or began elsewhere" in each.get(callback).text


def test_a_provider_that_is_set_up_wrongly_says_how(team, provider):
    for configuration, words in [
        ({"issuer": "https://elsewhere.test"}, "names another issuer"),
        ({"authorization_endpoint": "javascript:1"}, "no web address"),
        ({"authorization_endpoint": None}, "cannot be read"),
    ]:
        provider.configuration = configuration
        assert words in by_sso(team)[1].text
    provider.configuration = {}
    change_provider(
        team, team.browser(), issuer=provider.url, client_secret="typo", is_private="on"
    )

    page = by_sso(team)[1].text
    assert ("refused the code or the client secret" in page, "typo" in page) == (True, False)
    assert "No organisation of that name" in stranger(team).submit("/sso/", org="\0 ").text


def test_a_private_address_is_an_operators_to_grant_and_only_the_issuers_own(team, serve):
    provider, inside = serve(Provider), serve(Provider)
    owner, operator = team.colleague(org_role="owner").browser(), team.browser()
    secure = provider.url.replace("http", "https")

    admin = team.colleague(org_role="admin").browser()
    assert "Only an owner" in add_provider(team, admin, secure).text
    assert "needs https" in add_provider(team, owner, provider.url).text
    add_provider(team, owner, secure)
    assert "leads to a private address" in by_sso(team)[1].text

    granted = {"issuer": provider.url, "is_private": "on"}
    assert "needs its client secret" in change_provider(team, operator, **granted).text
    change_provider(team, operator, **granted, client_secret=CLIENT_SECRET)
    moved = change_provider(team, owner, issuer=inside.url, client_secret="x")
    assert "Only an operator" in moved.text
    provider.configuration = {"token_endpoint": f"{inside.url.replace('http', 'https')}/token"}
    assert "leads to a private address" in by_sso(team)[1].text
    assert inside.paths == []


def test_an_org_that_requires_it_takes_no_password_or_link_alone(team, provider):
    owner, ada = team.colleague(org_role="owner"), with_password(team.colleague(org_role="admin"))
    invitation = team.post("invitations", name="Bo")["url"]
    assert "link your own account first" in require(team, owner.browser(), "sso").text
    provider.claims = {"sub": "owner"}
    require(team, owners := link(owner), "sso")

    browser, _ = sign_in(ada)
    assert {lands_at(browser), lands_at(browser, "/admin/"), lands_at(ada.browser())} == {
        "/account/"
    }
    assert ada.refusal("runs", method="GET")["code"] == "sso_required"
    account = {"username": slug_of(team), "password1": PASSWORD, "password2": PASSWORD}
    assert "requires single sign-on" in stranger(team).submit(invitation, **account).text
    assert "linked to someone already" in through_provider(browser, org=slug_of(team)).text

    provider.claims = {"sub": "ada"}
    assert through_provider(browser, org=slug_of(team), next="/admin/").url.path == "/admin/"
    assert (ada.all("runs"), lands_at(ada.browser())) == ([], "/account/")

    [(row,)] = team.stack.sql(
        "SELECT id FROM orgs_linkedidentity WHERE member_id = %s", [ada.me["id"]]
    )
    owners.submit(f"/admin/orgs/linkedidentity/{row}/delete/", post="yes")
    assert lands_at(browser) == "/account/"
    assert len(entries(team, "sso.unlinked")) == 1


def test_an_operator_with_a_code_can_lift_the_rule_while_the_provider_is_down(team, provider):
    require(team, link(team.colleague(org_role="owner")), "sso")
    operator = team.browser()
    assert lands_at(operator, "/admin/") == "/account/"

    App.added_in(operator)
    assert lands_at(operator) == "/account/"
    require(team, operator)

    assert lands_at(operator) == "/"


def test_single_sign_on_does_not_stand_in_for_a_code(team, provider):
    ada = team.colleague()
    older = ada.browser()
    app = App.added_in(browser := ada.browser())

    assert "Sign out, and sign in again" in through_provider(older, org=slug_of(team)).text
    through_provider(browser, org=slug_of(team))
    browser, page = by_sso(team)

    assert page.url.path == "/sign-in/code/"
    browser.submit("/sign-in/code/", code=app.code())
    assert "Confirmed by" in browser.get("/account/").text
