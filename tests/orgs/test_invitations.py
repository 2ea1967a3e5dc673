import re

from tests.support.browser import Browser
from tests.support.team import Team

PASSWORD = "correct horse battery"


def invite(browser, role="member"):
    page = browser.submit("/admin/orgs/invitation/add/", name="Ada", role=role)
    return re.search(r"/join/\w+", page.text)[0]


def sign_up(team, link, password=PASSWORD):
    account = {"username": f"ada-{link[-12:]}", "password1": password, "password2": password}
    return Browser(team.stack.url).submit(link, **account)


def test_an_invited_person_makes_an_account_and_the_link_works_once(team):
    link = invite(team.colleague(org_role="admin").browser(), role="admin")

    assert "Join" in Browser(team.stack.url).get(link).text
    assert "too short" in sign_up(team, link, password="x7!kq").text
    assert "You have joined Acme" in sign_up(team, link).text
    assert sign_up(team, link).status_code == 404

    newest = team.all("members")[0]
    assert (newest["username"], newest["role"]) == (f"ada-{link[-12:]}", "admin")
    assert not newest["is_operator"]
    assert [entry["type"] for entry in team.chain()[-5:]] == [
        "invitation.created",
        "user.created",
        "member.created",
        "invitation.accepted",
        "member.signed_in",
    ]
    assert link.removeprefix("/join/") not in str(team.stack.sql("SELECT * FROM orgs_invitation"))


def test_someone_with_an_account_joins_but_a_member_gains_no_role(team):
    link = invite(team.colleague(org_role="admin").browser(), role="admin")
    guest = Team.in_a_new_org(team.stack, operator=False)

    assert "joined this organisation before" in team.colleague().browser().submit(link).text
    assert "You have joined" in guest.browser().submit(link).text
    assert team.all("members")[0]["username"] == guest.me["username"]


def test_an_invitation_gives_no_more_than_its_sender_could_and_can_end_early(team):
    admin = team.colleague(org_role="admin")
    browser, page = admin.browser(), "/admin/orgs/invitation/"
    too_high = browser.submit(f"{page}add/", name="Ada", role="owner")
    revoked, expired, orphaned = (invite(browser) for _ in range(3))
    first, second, _ = (entry["data"]["id"] for entry in team.chain("invitation.created"))

    browser.submit(page, action="revoke", _selected_action=first)
    team.stack.sql("UPDATE orgs_invitation SET expires_at = now() WHERE id = %s", [second])
    team.patch(f"members/{admin.me['id']}", role="member")

    assert "Only an owner can invite an owner" in too_high.text
    for link in (revoked, expired, orphaned):
        assert "used, withdrawn or too old" in sign_up(team, link).text
    assert len(team.all("members")) == 2
    assert len(team.chain("invitation.revoked")) == 1
    codes = [entry["data"]["code"] for entry in team.chain("request.refused")]
    assert codes == ["org_owner_required", "invitation_closed"]


def test_an_admin_invites_lists_and_revokes_through_the_api(team):
    admin, member = team.colleague(org_role="admin"), team.colleague()
    used = admin.post("invitations", name="Ada", email="ada@example.com")
    revoked = admin.post("invitations", name="Bo", role="admin")

    assert admin.post(f"invitations/{revoked['id']}/revoke")["state"] == "revoked"
    assert sign_up(team, revoked["url"]).status_code == 404
    assert "You have joined Acme" in sign_up(team, used["url"]).text

    listed = admin.all("invitations")
    assert [(each["state"], "url" in each) for each in listed] == [
        ("revoked", False),
        ("accepted", False),
    ]
    assert "RENSEI_EMAIL_URL is not set" in used["mail_problem"]
    assert admin.refusal("invitations", name="Cy", email="a@b.c\r\nBcc: x")["status"] == 400
    assert member.refusal("invitations", name="Cy")["code"] == "org_admin_required"
    assert member.all("invitations") == []
