from apps.memory.notes import HEADING
from apps.sessions.models import Context
from tests.support.agents import call

NOTE = "Dates are kept in UTC."


def pin_a_note(team, slug):
    [project] = [each for each in team.all("projects") if each["slug"] == slug]
    team.post("observations", project=project["id"], text=NOTE, is_pinned=True)


def prompt_of(run, node="implement"):
    with run.team.inside():
        return Context.objects.get(session=run.session(node)["id"]).prompt


def notes_of(run, node="implement"):
    return prompt_of(run, node).partition(HEADING)[2]


def tool(name, /, **arguments):
    """A script that calls one of the platform's tools."""
    params = {"name": name, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    accept = "{'Accept': 'application/json, text/event-stream'}"
    return call("env['RENSEI_MCP_URL']", body, headers=accept)


def printed(run, node="implement"):
    return "".join(each["text"] for each in run.activity(node))


def texts(team):
    return [each["text"] for each in team.all("observations")]
