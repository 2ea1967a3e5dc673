"""Mail from a stack that has a mail server."""

import re
import subprocess
import sys

from tests.integrations.connected import WAITS, Connected, project_on
from tests.orgs.test_invitations import sign_up
from tests.support.agents import ESCALATE, gate, workflow
from tests.support.gates import LEGAL, MONEY, side_by_side
from tests.support.team import Team
from tests.support.waiting import eventually

SENDER = "Rensei <rensei@example.com>"
SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
ASKS_TWICE = workflow(SIGNOFF | {"next": ["escalate"]}, ESCALATE)
ADD_PEOPLE = """
from apps.core.tenancy import tenant
from apps.orgs.models import Member, User
from apps.projects.models import ProjectMember
with tenant({org!r}):
    for name, role in {roles!r}.items():
        user = User.objects.create(username=name, email=name + "@example.com")
        member = Member.objects.create(user=user, role="member" if role else "admin")
        role and ProjectMember.objects.create(project_id={project!r}, member=member, role=role)
"""


def add_people(team, project, **roles):
    """No API makes a user. One with no role in the project is an admin of the org."""
    script = ADD_PEOPLE.format(org=team.me["org"], project=project["id"], roles=roles)
    command = [sys.executable, "-m", "django", "shell", "--settings=rensei.settings", "-c", script]
    subprocess.run(command, env=team.stack.environment, check=True, capture_output=True)


def test_those_who_can_answer_and_hear_nowhere_else_get_one_mail_each_time(
    new_stack, mail_server, repo, stand_in
):
    postbox = mail_server()
    postbox.refusals = {"bo@example.com": ["451 Later"], "gone@example.com": ["550 No such user"]}
    postbox.refusals["left@example.com"] = ["550 No such user"]
    url = f"smtp://127.0.0.1:{postbox.port}"
    stack = new_stack(RENSEI_EMAIL_URL=url, RENSEI_EMAIL_FROM=SENDER, RENSEI_RECONCILE_SECONDS="1")
    stack.up()
    team = Team(stack, stack.owner_key)
    members = dict.fromkeys(["ada", "bo", "gone", "sam"], "member")
    add_people(team, project_on(team, repo), vic="viewer", boss=None, **members)
    slack = Connected(team, stand_in("slack"), people=())
    slack.bind("shipping")
    slack.world.person("sam")
    team.post(f"connections/{slack.id}/map", handle="sam", member="sam")

    run = team.run(repo, title="Fix it\r\nBcc: eve@example.com", workflow=ASKS_TWICE)

    eventually(lambda: stack.sql("SELECT 1 FROM integrations_mail WHERE problem LIKE '%451%'"))
    stack.sql(
        "INSERT INTO core_outboxevent (id, created_at, org_id, type, payload, due_at, failures) "
        "VALUES (gen_random_uuid(), now(), %s, 'RunChanged', %s, now(), 0)",
        [team.me["org"], f'{{"run_id": "{run.id}"}}'],
    )
    eventually(lambda: not stack.sql("UPDATE core_outboxevent SET due_at = now() RETURNING 1"))
    assert sorted(address for address, _ in postbox.mails) == ["ada@example.com", "bo@example.com"]
    [mail] = postbox.to("ada")
    assert mail["Subject"] == "[Rensei] Sign off: Fix it Bcc: eve@example.com"
    assert (mail["From"], mail.get_content_type()) == (SENDER, "text/plain")
    assert run.url in mail.get_content()

    run.approve()
    eventually(lambda: len(postbox.mails) == 5)
    assert postbox.to("ada")[1]["Subject"].startswith("[Rensei] Needs an answer")

    tracker = Connected(team, stand_in("jira"), people=())
    tracker.bind(workflow=WAITS)
    tracker.world.person("ada")
    team.post(f"connections/{tracker.id}/map", handle=tracker.world.handle_of("ada"), member="ada")
    tracker.world.file("From the tracker", by="ada", labels=["rensei"])
    tracker.reaches(tracker.run(2), "waiting")
    eventually(lambda: len(postbox.to("bo")) == 3 and not stack.sql("TABLE core_outboxevent"))
    assert len(postbox.to("ada")) == 2

    team.run(repo, workflow=side_by_side(MONEY, LEGAL, gate("brand")))
    eventually(lambda: len(postbox.to("ada")) == 4 and not stack.sql("TABLE core_outboxevent"))
    approvals = postbox.to("ada")[2:]
    assert [mail["Subject"] for mail in approvals] == ["[Rensei] Approve: Fix it"] * 2
    assert not [mail for mail in approvals if "spend" in mail.get_content()]

    accepts_an_invitation_by_mail(team, postbox)


def accepts_an_invitation_by_mail(team, postbox):
    shown = team.post("invitations", name="Cy", email="cy@example.com")["url"]
    team.post("invitations", name="Gone", email="left@example.com")
    eventually(lambda: not team.stack.sql("TABLE core_outboxevent"))

    [mail] = postbox.to("cy")
    link = re.search(r"Join: (\S+)", mail.get_content())[1]
    assert "You have joined" in sign_up(team, link).text
    assert sign_up(team, shown).status_code == 404
    refused, sent = team.all("invitations")
    assert "No such user" in refused["mail_problem"]
    assert (bool(sent["mailed_at"]), sent["state"]) == (True, "accepted")


def test_a_bad_url_stops_the_start(new_stack):
    stack = new_stack(RENSEI_EMAIL_URL="imap://ada:hunter2@127.0.0.1", RENSEI_EMAIL_FROM=SENDER)

    outcome = stack.cli("up", "--detach", "--port", "0")

    assert outcome.returncode != 0
    assert "RENSEI_EMAIL_URL is not of the form" in outcome.stderr
    assert "hunter2" not in outcome.stderr + stack.logs()
