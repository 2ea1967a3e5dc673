"""An org with a row in every table, at rest, and a credential for everyone who may try it."""

import json
import re
from datetime import timedelta
from string import Template
from uuid import uuid4

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.db import DatabaseError, models
from django.utils import timezone
from django.utils.text import camel_case_to_spaces

from apps.audit.checkpoints import make_checkpoint
from apps.core import crypto
from apps.core.agent_tools import agent_tools
from apps.core.models import OrgScoped
from apps.orgs.models import User
from apps.runner.protocol import AGENT_TOKEN_PREFIX, RUNNER_TOKEN_PREFIX, ToolCall
from apps.runner.tools.registry import SHORT_TOOLS, WORK_TREE_TOOLS
from apps.sessions.models import Session
from apps.sessions.rulings import rule
from tests.access.askers import Who
from tests.integrations.connected import Connected
from tests.support.agents import action, agent, gate, workflow
from tests.support.repos import Repo
from tests.support.swarm import Coordinator
from tests.support.team import Team
from tests.support.workflows import bind, deploy, project_on, save

OF_THE_ORG, OF_THE_PROJECT, SECRET = "Quillfeather", "Marzipan", "nobody-reads-this-back"
"""Words that stand in the org's and the project's text, so that a leak can be seen."""
MARKUP, SLUG = f"<i>{OF_THE_PROJECT}</i>", "stocked"
TENANT_MODELS = [each for each in apps.get_models() if issubclass(each, OrgScoped)]

ASKS_A_PERSON = workflow(gate("ask", prompt="Go on?"))
REVISED = workflow(gate("ask", prompt="Go on now?"))
_WORKS = workflow(
    action("implement", "agent.invoke", card="implementer"),
    action("open", "pr.open"),
    gate("signoff", "signoff"),
)
_ROLES = {
    Who.VIEWER: "viewer",
    Who.MEMBER: "member",
    Who.PROJECT_ADMIN: "admin",
    Who.PROJECT_OWNER: "owner",
}


def _with_a_webhook(source):
    definition = json.loads(source)
    definition["triggers"].append({"id": "hook", "kind": "webhook"})
    start = {"id": "heard", "type": "trigger", "config": {"triggerId": "hook"}, "next": ["ask"]}
    definition["spec"]["steps"].append(start)
    return json.dumps(definition)


def name_of(model):
    """Where two models have one name, the one that is installed later has its app's before it."""
    name = camel_case_to_spaces(model.__name__).replace(" ", "_")
    namesakes = [each for each in TENANT_MODELS if each.__name__ == model.__name__]
    return f"{model._meta.app_label}_{name}" if model in namesakes[1:] else name


class Stock:
    """`names` is what a line of the table can put after `$`."""

    def __init__(self, stack, folder, *, model, service):
        self.stack, self.folder, self.model = stack, folder, model
        self.team, self.stranger = Team.in_a_new_org(stack), Team.in_a_new_org(stack)
        self.org, self.headers = self.team.me["org"], {Who.ANYONE: {}}
        self.names = {"org": self.org, "slug": SLUG, "username": self.team.me["username"]}
        self.names |= {"folder": str(folder), "model_url": model.url}
        address = model.url.removeprefix("http://")
        self.names |= {"address": address, "https_url": f"https://{address}"}
        self.names["sign_in_rules"] = self.org
        stack.sql("UPDATE orgs_org SET name = %s WHERE id = %s", [OF_THE_ORG, self.org])
        self._projects()
        self._people()
        self._configuration()
        self._work()
        self._swarms()
        self._service(service)
        with self.team.inside():
            make_checkpoint()
            for each in TENANT_MODELS:
                self.row(each)

    def _keep(self, **rows):
        self.names |= {name: str(row["id"]) for name, row in rows.items()}

    def _projects(self):
        self.repo = Repo(self.folder / "app")
        for name in ("second_location", "third_location"):
            self.names[name] = str(Repo(self.folder / name))
        self.project = project_on(
            self.team, self.repo, slug=SLUG, agent_command=agent(develop=_DEVELOP)
        )
        self.team.patch(f"projects/{self.project['id']}", name=OF_THE_PROJECT)
        self.neighbour = project_on(self.team, self.repo, slug="neighbour")
        project_on(self.stranger, self.repo, slug="theirs")
        bind(self.team, self.project, Repo(self.folder / "staging"), name="staging")
        self._keep(project=self.project)

    def _people(self):
        team, project = self.team, self.project["id"]
        spare, newcomer = team.colleague(project=project, role="viewer"), team.colleague()
        team.colleague(project=project, role="viewer")
        second, _ = team.all("project-members")
        self._keep(member=spare.me, newcomer=newcomer.me, second_project_member=second)
        self._keep(api_key=spare.all("keys")[0])
        self.names["user"] = str(User.objects.get(username=spare.me["username"]).id)
        people = {who: team.colleague(project=project, role=role) for who, role in _ROLES.items()}
        people |= {
            Who.STRANGER: Team.in_a_new_org(self.stack, operator=False),
            Who.ANY_MEMBER: team.colleague(project=self.neighbour["id"], role="owner"),
            Who.ORG_ADMIN: team.colleague(org_role="admin"),
            Who.ORG_OWNER: team.colleague(org_role="owner"),
            Who.OPERATOR: team,
        }
        for who, person in people.items():
            cookies = "; ".join(map("=".join, person.browser().cookies.items()))
            self._give(who, person.key, Cookie=cookies)

    def _give(self, who, token, **more):
        self.headers[who] = {"Authorization": f"Bearer {token}", **more}

    def _configuration(self):
        post, project = self.team.post, self.project["id"]
        post("secrets", name="spare", value=SECRET)
        post("profiles", name="spare", provider="openai", model=OF_THE_ORG, secret_name="key")
        for team in (self.team, self.stranger):
            team.post("secrets", name="key", value=self.model.key)
            local = {"provider": "local", "model": "test-model", "base_url": self.model.url}
            team.post("profiles", name="usual", secret_name="key", **local)
            able = {
                "work_type": "development",
                "tools": [*SHORT_TOOLS, *WORK_TREE_TOOLS, *agent_tools],
            }
            team.post("cards", name="able", system_prompt="Work.", **able)
        post("tiers", name="blazing_fast", profile="usual")
        post("caps", project=project, limit_usd="1000")
        post("policies", text=f"// {OF_THE_ORG}")
        post("cards", name="toolless", work_type="qa", system_prompt=OF_THE_ORG, tools=["finish"])
        post("spawn-limits", project=project, children=30)
        post("spawn-keys", name=OF_THE_PROJECT, project=SLUG)
        post("recording-policies", records="output")
        post("pools", name="spare", provider="daemon", capacity=0)
        daemons = post("pools", name="machines", provider="daemon", capacity=0)
        self._keep(daemon_pool=daemons)
        post("machines", name="box", pool=daemons["id"])

    def _work(self):
        team = self.team
        order = {"title": MARKUP, "project": SLUG, "workflow": _WORKS}
        run = team.run_until_signoff(
            self.repo, repository=None, test_command=None, agent_command=None, **order
        )
        self.names["content_type"] = ContentType.objects.get(model="run").id
        save(team, SLUG, ASKS_A_PERSON)
        deploy(team, SLUG, _with_a_webhook(ASKS_A_PERSON))
        [trigger] = [each for each in team.all("triggers") if each["kind"] == "webhook"]
        self._keep(deployed_trigger=trigger)
        secret = team.post(f"triggers/{trigger['id']}/secret")["secret"]
        self._give(Who.SIGNER, secret)
        team.post(f"runs/{run.id}/signals", type="news", data={"about": OF_THE_PROJECT})

    def _swarms(self):
        """The sessions stay queued, so that no runner writes. We hold the tokens in its place."""
        for team in (self.team, self.stranger):
            with team.inside():
                apps.get_model("pools.Pool").objects.create(
                    name="local", provider="bubblewrap", is_share=True, capacity=0
                )
        places = {
            (Who.SPAWN_KEY, Who.AGENT): (self.team, SLUG),
            (Who.NEIGHBOURS_KEY, Who.NEIGHBOURS_AGENT): (self.team, "neighbour"),
            (Who.STRANGERS_KEY, Who.STRANGERS_AGENT): (self.stranger, "theirs"),
        }
        keys = {}
        for (key, worker), (team, slug) in places.items():
            keys[key] = Coordinator(team, slug)
            self._give(key, keys[key].key)
            goal = OF_THE_PROJECT if slug == SLUG else "Plan."
            made = self._dispatch(keys[key], worker, goal=goal, card="able", name="worker")
            if worker is Who.AGENT:
                self.names |= {"worker": made["handle"], "worker_id": made["task_id"]}
                self.names["live_session"] = made["session_id"]
                self._hold(team, made, Who.RUNNER, RUNNER_TOKEN_PREFIX, "runner_token_hash")
        ours = keys[Who.SPAWN_KEY]
        self._dispatch(ours, Who.AGENT_WITHOUT_TOOLS, goal="Review.", card="toolless")
        asked = ours.a2a_send_message(to="worker", text=OF_THE_PROJECT)
        self.names["asked_of_worker"] = asked["task_id"]
        ours.url = f"{self.stack.url}/agent/v1/mcp"
        ours.key = self.headers[Who.AGENT]["Authorization"].removeprefix("Bearer ")
        child = ours.dispatch_child(goal=OF_THE_PROJECT, card="planner", name="child")
        self.names |= {"child": child["handle"], "child_id": child["task_id"]}
        ours.spawn_subtask(goal="Vote.", card="able", harness="native", model="usual")
        with self.team.inside():  # A plan is taken only from an agent that has read something.
            rule(self.names["live_session"], ToolCall("file.read", "README.md", "read"))
        ours.declare_intent(purpose=OF_THE_PROJECT, changes=["README.md"])
        proposal = ours.forum_post(kind="proposal", text=OF_THE_PROJECT, target="README.md")
        self.names["proposal"] = proposal["id"]

    def _dispatch(self, coordinator, who, **request):
        made = coordinator.dispatch_child(harness="native", model="usual", **request)
        self._hold(coordinator.team, made, who, AGENT_TOKEN_PREFIX, "agent_token_hash")
        return made

    def _hold(self, team, child, who, prefix, column):
        token, token_hash = crypto.mint_token(prefix)
        with team.inside():
            Session.objects.filter(id=child["session_id"]).update(**{column: token_hash})
        self._give(who, token)

    def _service(self, service):
        connected = Connected(self.team, service, webhooks=False)
        connected.bind(project=SLUG, environment="staging", as_source=True, agent_command=None)
        service.person("bob")
        connected.rest()
        no_more_polls = "UPDATE integrations_connection SET poll_due_at = now() + '1 day'"
        self.stack.sql(f"{no_more_polls} WHERE org_id = %s", [self.org])
        self.names |= {"service_url": service.api_url, "place": service.team}
        self.names["token"] = service.credentials["token"]
        self.headers[Who.SIGNER]["X-Gitlab-Token"] = service.credentials["webhook_secret"]

    def row(self, model):
        """The row that was named, or else the oldest, or else one that is made up."""
        if name_of(model) in self.names:
            return model.objects.get(id=self.names[name_of(model)])
        row = model.objects.filter(org=self.org).order_by("created_at").first() or self._make(model)
        self.names[name_of(model)] = str(row.id)
        return row

    def _make(self, model):
        needed = [f for f in model._meta.fields if not (f.blank or f.null or f.has_default())]
        values = {field.name: self._value_for(field) for field in needed}
        for name, value in _MADE_UP.get(model.__name__, {}).items():
            values[name] = value if value is _LATER else self.fill(value)
        try:
            return model.objects.create(org_id=self.org, **values)
        except DatabaseError as error:
            advice = f"Give {model.__name__} valid fields in _MADE_UP, in tests/access/stock.py."
            raise AssertionError(f"{advice} {error}") from None

    def _value_for(self, field):
        match field:
            case models.ForeignKey():
                return self.row(field.related_model)
            case models.Field(choices=[(first, _), *_]):
                return first
            case models.DateField():
                return timezone.now() + timedelta(days=1)
            case models.UUIDField():
                return uuid4()
            case models.JSONField():
                return {}
            case models.BinaryField():
                return b"{}"
            case models.CharField() | models.TextField():
                return f"{OF_THE_ORG}{uuid4().hex[:8]}"[: field.max_length]
        return 1

    def fill(self, value):
        """With each `$name` replaced, at any depth."""
        return json.loads(Template(json.dumps(value)).substitute(self.names))

    def is_named_in(self, value):
        """Whether a line refers to a row of the org's."""
        names = set(re.findall(r"\$\{?(\w+)", json.dumps(value)))
        return bool(names - _NOT_ROWS)


_NOT_ROWS = {
    "folder",
    "proposal",
    "address",
    "https_url",
    "model_url",
    "service_url",
    "token",
    "second_location",
    "third_location",
}
_DEVELOP = f"echo {OF_THE_PROJECT} | tee fix.txt"
_LATER = timezone.now() + timedelta(days=1)
_MADE_UP = {
    "Provider": {"name": "made-up", "endpoints": [{"wire": "openai_chat", "url": "$model_url"}]},
    "IdentityProvider": {"issuer": "$https_url"},
    "CheckpointStore": {"url": "$https_url", "due_at": _LATER},
    "Consultation": {"state": "with_a_person"},
    "Embedding": {"vector": [0.05] * 384},
    "Halt": {"lifted_at": _LATER},
    "Firing": {"outcome": "skipped", "due_at": None},
    "Delivery": {"body": "{}", "due_at": None},
    "Issue": {"read_at": _LATER, "report_due_at": None},
    "Pull": {"is_open": False, "report_due_at": None},
    "Mail": {"sent_at": _LATER},
    "Push": {"sent_at": _LATER},
    "SlackPost": {"is_final": True, "due_at": None},
}
"""What a made-up row needs, to be valid and to give the platform nothing to do."""
