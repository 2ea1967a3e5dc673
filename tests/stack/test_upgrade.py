"""A database from before agents had mailboxes opens whole, and is then like a new one."""

import json
import subprocess
from uuid import uuid4

import psycopg
import pytest
from django.db import connections
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from apps.core.tenancy import OWNER_DATABASE, across_orgs, tenant
from apps.policy.layers import Layer
from apps.policy.models import PolicyRevision
from apps.swarm import delivery, selectors
from apps.workflows.models import Gate
from apps.workflows.selectors import runs_with_a_step_due
from rensei.stack import programs

BEFORE_MAILBOXES = [
    ("agent_sessions", "0006_steering"),
    ("integrations", "0002_notices"),
    ("policy", "0001_initial"),
    ("profiles", "0005_context_tokens"),
    ("workflows", "0004_integrations"),
]
ARMS = [{"harness": "native", "profile": "ours"}]


@pytest.fixture
def scratch(stack):
    """For this test, the owner's connection leads to an empty database."""
    name, usual = f"upgrade_{uuid4().hex}", connections[OWNER_DATABASE]
    password = json.loads((stack.home / "secrets.json").read_text())["superuser_password"]
    login = {"user": "postgres", "password": password, "autocommit": True}
    with psycopg.connect(stack.state["settings"]["DATABASE_URL"], **login) as superuser:
        superuser.execute(f"CREATE DATABASE {name} OWNER rensei")
    settings = usual.settings_dict | {"NAME": name, "OPTIONS": {}}
    connections[OWNER_DATABASE] = connection = type(usual)(settings, OWNER_DATABASE)
    yield connection
    connections[OWNER_DATABASE] = usual
    connection.close()


def schema_of(stack, database):
    url = f"{stack.state['settings']['DATABASE_URL'].rpartition('/')[0]}/{database}"
    command = [programs.path_of("pg_dump"), "--schema-only", "--no-privileges", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line for line in lines if not line.startswith("\\")]  # Those hold a random key.


class OldRun:
    """Written through the models as they were."""

    def __init__(self, models):
        self.models = models
        user = self.add("orgs.User", username="ada")
        self.member = self.add("orgs.Member", user=user, role="owner")
        project = self.add("projects.Project", name="App", slug="app")
        tracker = self.add("tickets.Tracker", project=project)
        self.place = {
            "project": project,
            "repository": self.add("repos.Repository", project=project, location="/app"),
            "pool": self.add("pools.Pool", name="local", capacity=1),
            "budget": self.add("profiles.Budget", limit_usd=5),
        }
        self.row = self.add(
            "workflows.Run",
            ticket=self.add("tickets.Ticket", project=project, tracker=tracker, number=1),
            revision=self.add("workflows.Revision"),
            environment=self.add("projects.Environment", project=project),
            arms=ARMS,
            **self.place,
        )

    def add(self, model, /, **fields):
        return self.models.get_model(model).objects.create(**fields)

    def step(self, node, outcome=""):
        ending = {"outcome": outcome, "ended_at": timezone.now() if outcome else None}
        number = 1 + self.row.steps.count()
        return self.add("workflows.Step", run=self.row, node=node, number=number, **ending)

    def escalated_twice(self):
        """Another run of the same ticket."""
        same = {name: getattr(self.row, name) for name in ("ticket", "revision", "environment")}
        place = self.place | {"budget": self.add("profiles.Budget", limit_usd=5)}
        row = self.add("workflows.Run", status="escalated", reason="Stuck.", **same, **place)
        for number, kind in enumerate(["loop", "escalation", "loop", "escalation"], 1):
            ended_at = timezone.now() if number < 4 else None
            step = self.add("workflows.Step", run=row, kind=kind, number=number, ended_at=ended_at)
        self.add("workflows.Gate", step=step)
        return row

    def session(self, step, state, *, harness="native", heard=(), unheard=()):
        given = {"origin": step.id, "harness": harness, "sandboxed": True, "timeout_seconds": 60}
        session = self.add(
            "agent_sessions.Session", started_at=timezone.now(), **given, **self.place
        )
        for text in (*heard, *unheard):
            self.add("agent_sessions.Steering", session=session, sent_by=self.member, text=text)
        for number, text in enumerate(heard):
            line = {"number": number, "kind": "steering", "text": text}
            self.add("agent_sessions.Activity", session=session, **line)
        session.state, session.ended_at = state, None if state == "running" else timezone.now()
        session.save()
        return session


def test_stages_become_agents_and_their_steering_becomes_mail(stack, scratch):
    old = MigrationExecutor(scratch).migrate(BEFORE_MAILBOXES).apps
    with across_orgs("a test's set-up"):
        org = old.get_model("orgs.Org").objects.create(name="Acme", slug="acme")
        strict = old.get_model("orgs.Org").objects.create(name="Strict", slug="strict")
        old.get_model("policy.PolicyRevision").objects.create(org=strict, text="// Ours.")
    with tenant(org.id), across_orgs("a test's set-up"):
        run = OldRun(old)
        run.session(run.step("Fix", "failed"), "failed", heard=["Use tabs."], unheard=["Too late."])
        run.session(run.step("test", "passed"), "passed", harness="")
        run.session(run.step("fix-2", "passed"), "passed")
        run.session(at_work := run.step("Fix"), "crashed", heard=["Keep it short."])
        live = run.session(at_work, "running", unheard=["And add a test."])
        stuck = run.escalated_twice()

    upgrade = MigrationExecutor(scratch)
    upgrade.migrate(upgrade.loader.graph.leaf_nodes())

    with across_orgs("look at what was migrated"):
        agents = list(selectors.agents())
        mail = list(selectors.messages().order_by("created_at"))
        due = delivery.push(agents[-1].session, held=[])
        gate = Gate.objects.select_related("step__run").get(step__run=stuck.id)
        is_due = list(runs_with_a_step_due())
        layers = [(each.org_id, each.layer) for each in PolicyRevision.objects.order_by("text")]
    assert layers == [(org.id, Layer("", (), 1)), (strict.id, Layer("// Ours.", (), 1))]
    assert (gate.question, gate.step.came_from, gate.step.run.counted_from) == ("Stuck.", 3, 3)
    assert is_due == []
    assert [(each.name, each.state, each.messages_received) for each in agents] == [
        ("fix", "failed", 2),
        ("fix-2", "passed", 0),
        ("fix-3", "running", 2),
    ]
    assert (agents[-1].id, agents[-1].session_id, agents[-1].arms) == (at_work.id, live.id, ARMS)
    assert [(m.recipient.name, m.number, m.author, m.text, m.evidence) for m in mail] == [
        ("fix", 1, "ada", "Use tabs.", "nudged"),
        ("fix", 2, "ada", "Too late.", "durable"),
        ("fix-3", 1, "ada", "Keep it short.", "nudged"),
        ("fix-3", 2, "ada", "And add a test.", "durable"),
    ]
    assert due == mail[2:]
    # A first start takes a short cut through the migrations, and this database took none.
    assert schema_of(stack, "rensei") == schema_of(stack, scratch.settings_dict["NAME"])
