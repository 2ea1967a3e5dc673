"""An org with a row behind each route of the API, and a request that each route accepts."""

import json
from functools import cached_property
from uuid import uuid4

from tests.integrations.connected import Connected
from tests.support.agents import action, agent, workflow
from tests.support.workflows import deploy, project_on, start

_SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
_PAUSE = """
INSERT INTO profiles_pause (id, created_at, org_id, credential, provider, secret_name, said, until)
VALUES (%(id)s, now(), %(org)s, %(credential)s, 'local', '', '', now() + '1 hour')
"""
_USER = """
INSERT INTO orgs_user (id, password, is_superuser, username, first_name, last_name, email,
    is_staff, is_active, date_joined)
VALUES (%(id)s, '!', false, %(name)s, '', '', '', false, true, now())
"""
_MEMBER = """
INSERT INTO orgs_member (id, created_at, org_id, user_id, role, is_active)
VALUES (%(id)s, now(), %(org)s, %(id)s, 'member', true)
"""


def source(revision):
    definition = json.loads(workflow(action("plan", "agent.invoke", card="planner"), _SIGNOFF))
    definition["triggers"].append({"id": "hook", "kind": "webhook"})
    hooked = {"id": "hooked", "type": "trigger", "config": {"triggerId": "hook"}, "next": ["plan"]}
    definition["spec"]["steps"].append(hooked)
    definition["metadata"]["description"] = f"Revision {revision}"
    return json.dumps(definition)


class Furnished:
    """`team` is an operator's. `forge` and `model` are stand-ins."""

    def __init__(self, team, *, repo, forge, model):
        self.team, self.repo, self.forge, self.model = team, repo, forge, model
        self.project = project_on(team, repo)
        self.deployment = deploy(team, self.project, source(1))
        self.connected = Connected(team, forge, webhooks=False)
        self.connected.bind(project="bound")
        self.colleague = self._insert(_USER, _MEMBER, name=f"user-{uuid4().hex[:8]}")
        self.pool = team.post("pools", name="machines", provider="daemon", capacity=1)["id"]
        team.post("machines", name="first", pool=self.pool)
        self._insert(_PAUSE, credential=uuid4().hex)

    def _insert(self, *statements, **values):
        values |= {"id": str(uuid4()), "org": self.team.me["org"]}
        for statement in statements:
            self.team.stack.sql(statement, values)
        return values["id"]

    def start_run(self):
        return start(self.team, self.deployment, trigger="by_hand").settle()

    def newest(self, resource):
        """The id of a row that can be changed with no harm to the caller."""
        rows = self.team.all(resource)
        mine = (row for row in rows if row.get("org", "theirs") and row["id"] != self.team.me["id"])
        return next(mine)["id"]

    @cached_property
    def changes(self):
        """A body for each route that changes configuration, in an order in which all succeed."""
        project, forge = self.project["id"], self.forge
        arms = [{"harness": "command", "command": agent()}]
        place = {"place": forge.team, "project": "bound"}
        profile = {"provider": "local", "model": "test-model", "base_url": self.model.url}
        forge.person("grace")
        return {
            "assignments.create": {"project": project, "work_type": "qa", "arms": arms},
            "assignments.partial_update": {"work_type": "acceptance"},
            "bindings.partial_update": {"labels": ["bug"]},
            "audit.rotate": {},
            "caps.create": {"period": "day", "limit_usd": "5"},
            "caps.partial_update": {"limit_usd": "6"},
            "cards.create": {"name": "helper", "work_type": "qa", "system_prompt": "Help."},
            "checkpoint-stores.create": {
                "name": "ours",
                "url": self.model.url.replace("http", "https"),
            },
            "checkpoint-stores.partial_update": {"name": "renamed"},
            "connections.map": {"handle": forge.handle_of("grace")},
            "connections.unmap": {"handle": forge.handle_of("grace")},
            "connections.unbind": place,
            "connections.bind": place | {"test_command": "true", "agent_command": agent()},
            "connections.create": {
                "service": forge.service,
                "name": "second",
                "url": forge.api_url,
                "credentials": forge.credentials,
            },
            "environments.create": {"project": project, "name": "staging"},
            "environments.partial_update": {"test_command": "true; true"},
            "invitations.create": {"name": "A colleague"},
            "halts.create": {"reason": "A drill."},
            "halts.lift": {},
            "keys.create": {"name": "spare"},
            "machines.create": {"name": "box", "pool": self.pool},
            "machines.drain": {},
            "machines.resume": {},
            "members.partial_update": {"role": "admin"},
            "memory-settings.create": {"project": project, "budget_tokens": 900},
            "memory-settings.partial_update": {"budget_tokens": 1000},
            "observations.create": {"project": project, "text": "Prices are in cents."},
            "observations.partial_update": {"is_pinned": True},
            "policies.create": {"text": ""},
            "pools.create": {"name": "local", "capacity": 9},
            "pools.partial_update": {"capacity": 8},
            "profiles.create": {"name": "small", "auth_mode": "none", **profile},
            "profiles.partial_update": {"max_output_tokens": 1234},
            "project-members.create": {"project": project, "member": self.colleague},
            "project-members.partial_update": {"role": "admin"},
            "recording-policies.create": {"retention_days": 5},
            "recording-policies.partial_update": {"retention_days": 6},
            "repositories.create": {"project": project, "location": f"{self.repo}/"},
            "repositories.partial_update": {"location": f"{self.repo}/."},
            "routing.configure": {"mode": "live"},
            "routing.kill": {},
            "routing.restore": {},
            "secrets.create": {"name": "token", "value": "hunter2-hunter2"},
            "sources.partial_update": {"label": "agents"},
            "spawn-keys.create": {"name": "spare", "project": "app"},
            "spawn-limits.create": {"depth": 1},
            "spawn-limits.partial_update": {"depth": 2},
            "tiers.create": {"name": "blazing_fast", "profile": "small"},
            "tiers.partial_update": {"roles": ["groomer"]},
            "trackers.create": {"project": project, "name": "Second"},
            "trackers.partial_update": {"name": "Renamed"},
            "triggers.secret": {},
            "triggers.rotate": {},
            "workflows.create": {"project": "app", "source": source(2)},
            "deployments.create": {"workflow": self.deployment["workflow"]},
            "workflows.rollback": {"to": 1},
            "folder.apply": {"files": {"projects/app/workflows/short.yaml": source(3)}},
            "tiers.preset": {"preset": "anthropic"},
            "projects.create": {"name": "Other", "slug": "other"},
            "projects.partial_update": {"concurrency": 3},
        }
