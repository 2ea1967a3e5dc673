"""A team that has connected a stand-in, all through the REST API."""

import json
import re
from uuid import UUID

from apps.workflows.language import source
from tests.support.agents import ESCALATE, action, agent, implement, workflow
from tests.support.browser import Browser
from tests.support.team import Run
from tests.support.waiting import eventually


def started_by_a_ticket(*steps):
    definition = json.loads(workflow(*steps))
    signal = {"kind": "signal", "config": {"signalEventType": "ticket.assigned"}}
    definition["triggers"][0] |= signal
    return json.dumps(definition)


def _without_plan_and_review(text):
    """The built-in template, with two sessions less."""
    for old, new in {
        "next: [plan]": "next: [implement]",
        "reported: review": "reported: open_pr",
    }.items():
        text = text.replace(old, new)
    steps = re.split(r"(?m)^(?=    - )", text)
    return "".join(
        each for each in steps if not re.match(r"    - id: (plan|replan|review)\n", each)
    )


_PLAN = action("plan", "agent.invoke", card="planner")
_SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}

SHORT = started_by_a_ticket(
    _PLAN | {"branches": {"blocked": "escalate"}}, action("close", "ticket.close"), ESCALATE
)
WAITS = started_by_a_ticket(_PLAN, _SIGNOFF)
OPENS = started_by_a_ticket(
    implement(),
    *(action(verb, f"pr.{verb}") for verb in ("open", "checks")),
    _SIGNOFF,
    action("update", "pr.update"),
)
LANDING = _without_plan_and_review(source.template("ticket"))

_WORK_DUE = """
SELECT 1 FROM integrations_connection WHERE id = %(id)s AND poll_due_at <= now()
UNION SELECT 1 FROM integrations_delivery WHERE connection_id = %(id)s AND due_at IS NOT NULL
UNION SELECT 1 FROM integrations_issue
    WHERE connection_id = %(id)s AND (read_at IS NULL OR report_due_at IS NOT NULL)
UNION SELECT 1 FROM integrations_pull JOIN integrations_remote remote ON remote_id = remote.id
    WHERE connection_id = %(id)s AND is_open AND (is_stale OR report_due_at IS NOT NULL)
UNION SELECT 1 WHERE NOT pg_try_advisory_xact_lock(hashtextextended('round:' || %(id)s, 0))
"""


class Connected:
    def __init__(self, team, world, *, webhooks=True, people=("ada",)):
        """Each of `people` is mapped to the team's owner."""
        self.team, self.world = team, world
        granted = ("access_token", "refresh_token")
        given = {name: value for name, value in world.credentials.items() if name not in granted}
        made = team.post("connections", service=world.service, url=world.api_url, credentials=given)
        self.id = made["id"]
        if made["install_url"]:
            assert Browser(world.url).get(made["install_url"]).status_code == 200
        self.hook_url = self.fields["hook_url"]
        world.hook_url = self.hook_url if webhooks else None
        self._webhooks = webhooks
        for handle in people:
            self.map(handle)

    @property
    def fields(self):
        return self.team.get(f"connections/{self.id}")

    def map(self, handle, member=None):
        self.world.person(handle)
        whom = {"member": member.me["username"]} if member else {}
        return self._post("map", handle=self.world.handle_of(handle), **whom)

    def bind(self, place=None, **wish):
        """Into the project `app`, whose agents are a script that passes every stage."""
        usual = {"project": "app", "test_command": "true", "agent_command": agent()}
        given = {name: value for name, value in (usual | wish).items() if value is not None}
        bound = self._post("bind", place=place or self.world.team, **given)
        self.world.hook_url = self.world.hook_url if self._webhooks else None
        return bound

    def poll(self):
        self._post("poll")

    def _post(self, action, **body):
        return self.team.post(f"connections/{self.id}/{action}", **body)

    def until(self, look):
        """Without webhooks, it polls as it waits, in place of the timer."""

        def polled():
            if not (found := look()) and not self._webhooks:
                self.poll()
            return found

        return eventually(polled)

    def runs(self):
        return [Run(self.team, each).refresh() for each in reversed(self.team.all("runs"))]

    def run(self, number=1):
        """The team's nth run, once there is one."""
        self.until(lambda: len(self.team.all("runs")) >= number)
        return self.runs()[number - 1]

    def reaches(self, run, status, saying=""):
        def is_there():
            there = run.refresh().status == status and saying in run.reason
            assert there or not run.ended_at, run
            return there

        try:
            self.until(is_there)
        except AssertionError as error:
            raise AssertionError(f"{run} is not {status}: {saying}") from error
        return run

    def deliveries(self):
        every = reversed(self.team.all("deliveries"))
        return [each for each in every if each["connection"] == self.id]

    def logged(self, words):
        """The first delivery whose outcome has these words, once there is one."""
        return self.until(lambda: [d for d in self.deliveries() if words in d["outcome"]])[0]

    def said(self, issue, words):
        return self.until(lambda: [text for text in self.world.said_on(issue) if words in text])

    def quiet(self):
        """Return once every webhook that the stand-in has sent is stored, and all are handled."""
        for webhook in list(self.world.webhooks) if self._webhooks else []:
            assert self.world.deliver(webhook).status_code == 200
        self.rest()

    def quiet_after_an_outage(self):
        self.world.hook_url = self.hook_url
        self.quiet()

    def rest(self):
        """Return once nothing is due on the connection, and no round is under way."""
        eventually(lambda: not self.team.stack.sql(_WORK_DUE, {"id": UUID(self.id)}))


def project_on(team, repo, slug="app"):
    """A project on a repository of this host."""
    project = team.post("projects", name=slug, slug=slug)
    repository = team.post("repositories", project=project["id"], location=str(repo))
    [environment] = team.get("environments", project=slug)["results"]
    team.patch(f"environments/{environment['id']}", repository=repository["id"])
    return project
