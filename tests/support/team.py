"""A person in an org, and the runs that they start, all through the REST API."""

from uuid import uuid4

import httpx

from apps.core.tenancy import across_orgs, tenant
from apps.orgs import keys
from apps.orgs.access import Person
from apps.orgs.models import Member, Org, User
from tests.support.agents import agent
from tests.support.browser import Browser
from tests.support.waiting import eventually


class Team:
    def __init__(self, stack, key):
        self.stack, self.key = stack, key
        self.http = httpx.Client(
            base_url=f"{stack.url}/api/v1/",
            headers={"Authorization": f"Bearer {key}", "Connection": "close"},
            timeout=120,
            trust_env=False,
            verify=False,  # It is plain HTTP, and loading certificates is slow.
        )
        self.me = self.get("members/me")

    @classmethod
    def in_a_new_org(cls, stack, *, operator=True):
        with across_orgs("a test's set-up"):
            org = Org.objects.create(name="Acme", slug=uuid4().hex)
        return cls._join(stack, org.id, role="owner", operator=operator)

    @classmethod
    def _join(cls, stack, org_id, *, role, operator):
        user = User.objects.create(username=f"user-{uuid4().hex[:8]}", is_superuser=operator)
        with tenant(org_id):
            member = Member.objects.create(user=user, role=role)
            _, key = keys.create_api_key(actor=Person.of(member), name="tests")
        return cls(stack, key)

    def colleague(self, *, org_role="member", project=None, role=None):
        colleague = self._join(self.stack, self.me["org"], role=org_role, operator=False)
        if role:
            self.post("project-members", project=project, member=colleague.me["id"], role=role)
        return colleague

    def inside(self):
        return tenant(self.me["org"])

    def request(self, method, path, /, **body):
        return self.http.request(method, f"{path}/", json=body)

    def _accepted(self, reply):
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, path, /, **query):
        return self._accepted(self.http.get(f"{path}/", params=query))

    def all(self, path):
        page = self.get(path)
        rows = page["results"]
        while page["next"]:
            page = self._accepted(self.http.get(page["next"]))
            rows += page["results"]
        return rows

    def post(self, path, /, **body):
        return self._accepted(self.request("POST", path, **body))

    def patch(self, path, /, **body):
        return self._accepted(self.request("PATCH", path, **body))

    def refusal(self, path, /, method="POST", **body):
        reply = self.request(method, path, **body)
        assert reply.is_client_error, reply.text
        return {"status": reply.status_code, **reply.json()}

    def cli(self, *arguments, env=None, **options):
        return self.stack.cli(
            *arguments, env={"RENSEI_API_KEY": self.key, **(env or {})}, **options
        )

    def order(self, repo, *, title="Fix it", **order):
        usual = {"test_command": "true"} | ({} if "model" in order else {"agent_command": agent()})
        given = {"title": title, "repository": str(repo), **usual, **order}
        return {name: value for name, value in given.items() if value is not None}

    def start(self, repo, **order):
        return Run(self, self.post("runs", **self.order(repo, **order)))

    def run(self, repo, **order):
        return self.start(repo, **order).settle()

    def run_until_signoff(self, repo, **order):
        run = self.run(repo, **order)
        assert run.status == "waiting", run.reason
        return run

    def chain(self, *types):
        entries = self.get("audit/entries", limit=5000)["entries"]
        return [entry for entry in entries if not types or entry["type"] in types]

    def browser(self):
        browser = Browser(self.stack.url)
        browser.get(self.post("sign-in-links")["url"])
        return browser


class Run:
    def __init__(self, team, fields):
        self.team, self.fields = team, fields

    def __getattr__(self, name):
        return self.fields[name]

    def __repr__(self):
        return f"<{self.status}: {self.reason} {self.way}>"

    def refresh(self):
        self.fields = self.team.get(f"runs/{self.id}")
        return self

    def settle(self):
        """The API has the last word. The row, which is far cheaper to read, says when to ask."""
        running = "SELECT FROM workflows_run WHERE id = %s AND status = 'running'"
        with self.team.stack.connect() as database:

            def has_settled():
                busy = database.execute(running, [self.id]).rowcount
                return not busy and self.refresh().status != "running"

            eventually(has_settled)
        return self

    def until_asking(self, *nodes):
        """The open gates, once they are exactly these."""
        eventually(lambda: tuple(gate["node"] for gate in self.refresh().gates) == nodes)
        return self.gates

    def _act(self, action, **body):
        self.fields = self.team.post(f"runs/{self.id}/{action}", **body)
        return self

    def approve(self, **body):
        return self._act("approve", **body)

    def reject(self, reason):
        return self._act("reject", reason=reason)

    def retry(self, **body):
        return self._act("retry", **body)

    def cancel(self):
        return self._act("cancel")

    @property
    def way(self):
        """Each step that does something, as `node:outcome`."""
        steps = (step for step in self.steps if step["kind"] not in ("trigger", "loop"))
        return [f"{step['node']}:{step['outcome']}" for step in steps]

    def sessions(self, node=None):
        steps = (step for step in self.refresh().steps if node in (None, step["node"]))
        return [self.team.get(f"sessions/{s['id']}") for step in steps for s in step["sessions"]]

    def session(self, node=None):
        return self.sessions(node)[-1]

    def activity(self, node=None):
        return self.team.all(f"sessions/{self.session(node)['id']}/activity")

    def rulings(self, node=None):
        return self.team.all(f"sessions/{self.session(node)['id']}/rulings")

    def until_held(self, node):
        """Return once the node's script is waiting at a `Latch`."""

        def is_held():
            live = [s for s in self.sessions(node) if s["state"] == "running"]
            return live and any("holding" in each["text"] for each in self.activity(node))

        eventually(is_held)
        return self
