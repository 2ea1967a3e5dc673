import asyncio
import json
from itertools import cycle
from uuid import uuid4

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from apps.sessions.models import Session
from tests.support.agents import verdict
from tests.support.swarm import WAITS_FOR_EVER, Coordinator, project_of, script, second_web_process
from tests.support.team import Team
from tests.support.waiting import eventually

CARD = "/.well-known/agent-card.json"


class TakingTurns(httpx.AsyncHTTPTransport):
    """A load balancer: no two requests in a row reach the same web process."""

    def __init__(self, urls):
        super().__init__(verify=False)
        self.ports = cycle(httpx.URL(url).port for url in urls)

    async def handle_async_request(self, request):
        request.url = request.url.copy_with(port=next(self.ports))
        return await super().handle_async_request(request)


class Peer:
    """The official client, which starts from an agent card. Its answers are shown as JSON."""

    def __init__(self, run, http, url, *, version="1.0"):
        self.run = run
        if version == "0.3":  # All that a client of that time reads of a card.
            old = run(http.get(url + CARD)).json()
            way = {"url": old["url"], "protocol_binding": old["preferredTransport"]}
            interface = a2a.AgentInterface(protocol_version=old["protocolVersion"], **way)
            able = a2a.AgentCapabilities(streaming=old["capabilities"]["streaming"])
            url = a2a.AgentCard(supported_interfaces=[interface], capabilities=able)
        self.client, self.streaming = (
            run(create_client(url, ClientConfig(httpx_client=http, streaming=streaming)))
            for streaming in (False, True)
        )

    def _each(self, stream):
        async def one_more():
            return await anext(stream, None)

        while event := self.run(one_more()):
            yield MessageToDict(event)

    def _say(self, client, text="Do your part.", *, configuration=None, **fields):
        message = {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]}
        request = {"message": message | fields, "configuration": configuration}
        return self._each(client.send_message(ParseDict(request, a2a.SendMessageRequest())))

    def stream(self, *text, **fields):
        return self._say(self.streaming, *text, **fields)

    def send(self, *text, **fields):
        [event] = self._say(self.client, *text, **fields)
        return event["task"]

    def start(self, *text, **fields):
        return self.send(*text, configuration={"returnImmediately": True}, **fields)

    def subscribe(self, task):
        return self._each(self.streaming.subscribe(a2a.SubscribeToTaskRequest(id=task["id"])))

    def get(self, task, **more):
        request = a2a.GetTaskRequest(id=task["id"], **more)
        return MessageToDict(self.run(self.client.get_task(request)))

    def cancel(self, task):
        request = a2a.CancelTaskRequest(id=task["id"])
        return MessageToDict(self.run(self.client.cancel_task(request)))

    def list(self, **filters):
        request = ParseDict(filters, a2a.ListTasksRequest())
        return MessageToDict(self.run(self.client.list_tasks(request)))


@pytest.fixture(scope="module")
def both_processes(stack):
    with second_web_process(stack) as second:
        yield [stack.url, second]


@pytest.fixture
def connect(stack, both_processes):
    opened = []

    def make(coordinator, path="", **options):
        http = httpx.AsyncClient(
            transport=TakingTurns(both_processes),
            headers={"Authorization": f"Bearer {coordinator.key}"},
            timeout=120,
            trust_env=False,
        )
        opened.append(http)
        return Peer(loop.run, http, stack.url + path, **options)

    with asyncio.Runner() as loop:
        yield make
        for http in opened:
            loop.run(http.aclose())


@pytest.fixture
def pair(team, repo):
    """Two outside coordinators of one project."""
    project = project_of(team, repo)
    made = [Coordinator(team, project, name) for name in ("ann", "bob")]
    yield made
    for each in made:
        team.post(f"spawn-keys/{each.record['id']}/revoke")


def state_of(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower()


def text_of(message):
    return message["parts"][0]["text"]


def told(event):
    """One event of a stream, in a few words."""
    [(kind, body)] = event.items()
    if kind == "artifactUpdate":
        return f"result: {text_of(body['artifact'])}"
    said = body["status"].get("message")
    return f"{state_of(body)}: {text_of(said)}" if said else state_of(body)


def test_a_client_with_only_the_base_url_and_a_key_gets_work_done(team, pair, connect):
    lead, _ = pair
    platform = connect(lead)
    extended = platform.run(
        platform.client.get_extended_agent_card(a2a.GetExtendedAgentCardRequest())
    )
    asked = {
        "messageId": "first",
        "contextId": "release-7",
        "parts": [{"text": "Note this."}, {"data": {"port": 8080}}],
        "metadata": {"command": f"cat > a; {verdict('passed', 'Noted.')}", "branch": "notes"},
    }

    task = platform.send(**asked)
    again = platform.send(**asked, configuration={"historyLength": 0})

    assert {"implementer", "reviewer"} <= {skill.id for skill in extended.skills}
    assert (state_of(task), task["contextId"]) == ("completed", "release-7")
    [result], [goal] = task["artifacts"], task["history"]
    facts = result["parts"][1]["data"]
    assert (text_of(result), facts["branch"], facts["tests"]) == ("Noted.", "notes", "passed")
    assert (goal["messageId"], text_of(goal)) == ("first", 'Note this.\n\n{"port": 8080}')
    assert goal["metadata"]["evidence"] == "live"
    assert (again["id"], "history" in again) == (task["id"], False)
    assert len(team.chain("agent.dispatched")) == 1
    assert [each["evidence"] for each in lead.rail() if each["kind"] == "result"] == ["nudged"]
    assert lead.watch_session(session_id=task["id"])["session"]["commit"] == facts["commit"]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_cards_agent_asks_a_question_is_answered_and_is_cancelled(pair, connect, version):
    lead, _ = pair
    path = "/a2a/cards/reviewer"
    reviewer = connect(lead, path, version=version)
    asks = script("""
        [mail] = tool("a2a_inbox", wait_seconds=600)["messages"]
        task = mail["task_id"]
        tool("a2a_complete_task", task_id=task, state="input_required", result="Which port?")
        [mail] = tool("a2a_inbox", after=mail["number"], wait_seconds=600)["messages"]
        tool("a2a_send_message", task_id=task, text="Trying " + mail["text"])
        sh("sleep 600")
    """)

    first = reviewer.stream(metadata={"command": asks})
    task = next(first)["task"]
    lead.steer_child(session_id=task["id"], text="Begin.")
    assert [told(event) for event in first] == ["input_required: Which port?"]

    second = reviewer.stream("8080", taskId=task["id"])
    assert state_of(next(second)["task"]) == "working"
    while "Trying 8080" not in map(text_of, reviewer.get(task)["history"]):
        next(second)
    cancelled = reviewer.cancel(task)

    assert state_of(cancelled) == "canceled"
    assert [told(event) for event in second][-1].startswith(f"canceled: Cancelled by {lead.handle}")
    assert lead.watch_session(session_id=task["id"])["session"]["card"] == "reviewer"
    assert [each["id"] for each in connect(lead, path).list()["tasks"]] == [task["id"]]
    with pytest.raises(errors.TaskNotCancelableError):
        reviewer.cancel(task)


def test_mail_is_the_same_tasks_over_a2a_and_over_mcp(pair, connect):
    ann, bob = pair
    to_bob = connect(ann, f"/a2a/agents/{bob.handle}")

    task = to_bob.start("Is it green?")
    events = to_bob.subscribe(task)
    assert told(next(events)) == "submitted"
    [mail] = bob.a2a_inbox()["messages"]
    bob.a2a_inbox(after=mail["number"])
    assert told(next(events)) == "working"
    bob.a2a_send_message(task_id=mail["task_id"], text="Looking.")
    assert told(next(events)) == "working: Looking."
    bob.a2a_complete_task(task_id=mail["task_id"], result="It is.")
    assert [told(event) for event in events] == ["result: It is.", "completed"]

    history = to_bob.get(task)["history"]
    assert [(each["role"], each["metadata"]["evidence"]) for each in history] == [
        ("ROLE_USER", "live"),
        ("ROLE_AGENT", "nudged"),
    ]
    assert to_bob.get(task, history_length=1)["history"] == history[1:]
    for on_an_ended_task in (to_bob.subscribe(task), to_bob.stream(taskId=task["id"])):
        with pytest.raises(errors.UnsupportedOperationError, match="completed"):
            next(on_an_ended_task)

    given = bob.a2a_send_message(to=ann.handle, text="And yours?")["task_id"]
    connect(ann).send("Red.", taskId=given, metadata={"state": "failed"})
    [answer] = bob.a2a_inbox()["messages"]
    assert (answer["text"], answer["facts"]["task_state"]) == ("Red.", "failed")


def test_tasks_are_listed_by_page_and_by_filter(pair, connect):
    ann, bob = pair
    platform = connect(ann)
    a, b, c = (platform.start(contextId=name, metadata={"to": bob.handle}) for name in "xxy")
    given = {"id": bob.a2a_send_message(to=ann.handle, text="Hello.")["task_id"]}
    withdrawn = platform.cancel(a)

    def listed(peer=platform, **filters):
        return [task["id"] for task in peer.list(**filters).get("tasks", [])]

    first = platform.list(pageSize=3)
    rest = platform.list(pageSize=3, pageToken=first["nextPageToken"])

    assert [*first["tasks"], *rest["tasks"]] == platform.list()["tasks"]
    assert (first["totalSize"], "nextPageToken" in rest) == (4, False)
    assert listed() == [a["id"], given["id"], c["id"], b["id"]]
    assert listed(contextId="x", status="TASK_STATE_SUBMITTED") == [b["id"]]
    assert listed(statusTimestampAfter=withdrawn["status"]["timestamp"]) == [a["id"]]
    assert listed(connect(ann, f"/a2a/agents/{ann.handle}")) == [given["id"]]
    assert listed(connect(ann, "/a2a/cards/implementer")) == []
    assert "artifacts" not in first["tasks"][0]
    assert platform.list(includeArtifacts=True)["tasks"][0]["artifacts"] == withdrawn["artifacts"]


def test_a_task_is_only_for_its_two_parties_and_revoking_a_key_ends_its_stream(
    stack, team, repo, pair, connect
):
    ann, bob = pair
    strangers = Team.in_a_new_org(stack)
    stranger = Coordinator(strangers, project_of(strangers, repo))
    team.post("cards", name="secret-role", work_type="qa", system_prompt="Look.")
    task = connect(ann).start(metadata={"to": bob.handle})

    for outsider in (stranger, Coordinator(team, project_of(team, repo))):
        peer = connect(outsider)
        for attempt in (peer.get, peer.cancel, lambda task, peer=peer: next(peer.subscribe(task))):
            with pytest.raises(errors.TaskNotFoundError):
                attempt(task)
        with pytest.raises(errors.InvalidParamsError, match="no such agent"):
            peer.start(metadata={"to": bob.handle})
        assert "tasks" not in peer.list()

    def fetch(path, key=""):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.get(stack.url + path + CARD, headers=headers, trust_env=False, verify=False)

    for path in ("/a2a/cards/secret-role", f"/a2a/agents/{bob.handle}"):
        keys = (ann.key, stranger.key, team.key, "")
        assert [fetch(path, key).status_code for key in keys] == [200, 404, 401, 401]
    assert fetch("").json() == fetch("", ann.key).json()
    assert fetch("").json()["securitySchemes"]["bearer"]["scheme"] == "bearer"
    assert team.http.post(f"{stack.url}/a2a", json={}).status_code == 401

    events = connect(ann).subscribe(task)
    next(events)
    team.post(f"spawn-keys/{ann.record['id']}/revoke")
    with pytest.raises(errors.InvalidRequestError, match="revoked"):
        next(events)


def test_a_refusal_keeps_its_type_and_each_method_is_ruled_on_as_its_tool(team, repo, connect):
    project = project_of(team, repo)
    lead, other = Coordinator(team, project, depth=0), Coordinator(team, project)
    peer = connect(lead)
    task = peer.start(metadata={"to": other.handle})

    with pytest.raises(errors.UnsupportedOperationError) as refused:
        peer.start(metadata={"command": WAITS_FOR_EVER})
    as_a_tool = lead.refused("dispatch_child", goal="Go.", command=WAITS_FOR_EVER)
    assert refused.value.data == as_a_tool
    assert as_a_tool["scope"] == "key:laptop"

    team.post("policies", text="forbid (principal, action, resource is Tool);")
    for attempt in (
        peer.start,
        lambda: peer.start(metadata={"to": other.handle}),
        lambda: peer.start(taskId=task["id"]),
        lambda: peer.get(task),
        lambda: next(peer.subscribe(task)),
        lambda: peer.cancel(task),
        peer.list,
    ):
        with pytest.raises(errors.UnsupportedOperationError, match="Denied by the policy"):
            attempt()
    assert [entry["data"]["tool"] for entry in team.chain("ruling.denied")] == [
        *("dispatch_child", "a2a_send_message", "a2a_send_message"),
        *("a2a_inbox", "a2a_inbox", "a2a_send_message", "a2a_inbox"),
    ]


def test_bad_input_gets_the_specifications_errors(stack, team, pair):
    ann, bob = pair

    def post(body, version="1.0"):
        headers = {"Authorization": f"Bearer {ann.key}", "A2A-Version": version}
        return team.http.post(f"{stack.url}/a2a/agents/{bob.handle}", content=body, headers=headers)

    def code(method, params, **options):
        body = json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
        reply = post(body, **options).json()
        assert reply["id"] == 7
        return reply["error"]["code"]

    def sending(configuration=None, **fields):
        message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi."}]} | fields
        return code("SendMessage", {"message": message, "configuration": configuration})

    assert post("{").json()["error"]["code"] == -32700
    assert sending(taskId="nothing") == code("GetTask", {"id": str(uuid4())}) == -32001
    assert sending({"taskPushNotificationConfig": {"url": stack.url}}) == -32003
    assert code("ListTaskPushNotificationConfigs", {"taskId": "any"}) == -32003
    assert sending(parts=[{"raw": "AAAA", "mediaType": "image/png"}]) == -32005
    for method, version in (("GetTask", "2.0"), ("GetTask", ""), ("tasks/get", "0.2")):
        assert code(method, {"id": "any"}, version=version) == -32009
    assert {
        sending(parts=[]),
        sending(parts=[{"text": "x" * 16_001}]),
        sending(parts=[{"text": "\ud800"}]),
        sending(parts=[{"data": float("nan")}]),
        sending(messageId="\x00"),
        sending(metadata={"to": ann.handle}),
        sending(metadata={"card": "reviewer"}),
        sending(metadata={"max_depth": -1}),
        sending({"historyLength": -1}),
        code("ListTasks", {"pageSize": 101}),
        code("ListTasks", {"pageToken": "é"}),
        code("ListTasks", {"status": 99}),
    } == {-32602}
    assert bob.a2a_inbox()["messages"] == []


def test_a_session_finds_a2a_at_its_door_and_lends_its_place_while_it_waits(pair, connect):
    lead, bob = pair
    asks_bob = script(f"""
        door = os.environ["RENSEI_MCP_URL"].removesuffix("/mcp")
        card = json.load(urllib.request.urlopen(door + "/a2a/agents/{bob.handle}{CARD}"))
        message = dict(messageId="m", role="ROLE_USER", parts=[dict(text="Which port?")])
        call = dict(jsonrpc="2.0", id=1, method="SendMessage", params=dict(message=message))
        url, headers = card["supportedInterfaces"][0]["url"], {{"A2A-Version": "1.0"}}
        request = urllib.request.Request(url, json.dumps(call).encode(), headers)
        task = json.load(urllib.request.urlopen(request))["result"]["task"]
        finish(task["artifacts"][0]["parts"][0]["text"])
    """)
    events = connect(lead).stream(metadata={"command": asks_bob})
    session = next(events)["task"]["metadata"]["session_id"]

    [mail] = bob.a2a_inbox(wait_seconds=100)["messages"]
    with bob.team.inside():
        eventually(Session.objects.filter(id=session).exclude(waits_until=None).exists)
    bob.a2a_complete_task(task_id=mail["task_id"], result="8080")

    assert [told(event) for event in events][-2:] == ["result: 8080", "completed"]
