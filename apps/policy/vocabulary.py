"""From a tool call to the entities that Cedar is asked about."""

import posixpath
from dataclasses import asdict, dataclass
from typing import Any

from apps.policy import paths
from apps.policy.shell import read_line
from apps.runner.protocol import ToolCall


@dataclass(frozen=True)
class Caller:
    session_id: str
    project_id: str
    project_slug: str
    work_type: str
    harness: str
    sandboxed: bool
    tools: list[str]
    registries: list[str]
    hosts: list[str]
    plugins: list[str]
    interactive: bool = False


def entity(kind: str, name: str, /, parents: Any = (), **attributes: Any) -> dict[str, Any]:
    return {"uid": {"type": kind, "id": name}, "attrs": attributes, "parents": list(parents)}


def caller_entities(caller: Caller) -> list[dict[str, Any]]:
    """The session first, then everything that it refers to.

    A `forbid` that mentions an entity which was not supplied is skipped without an error.
    """
    project = entity("Project", caller.project_id, slug=caller.project_slug)
    session = entity(
        "Session",
        caller.session_id,
        parents=[project["uid"]],
        project={"__entity": project["uid"]},
        work_type=caller.work_type,
        harness=caller.harness,
        sandboxed=caller.sandboxed,
        tools=caller.tools,
        registries=caller.registries,
        hosts=caller.hosts,
        plugins=caller.plugins,
    )
    return [session, project]


def resource_entities(call: ToolCall) -> list[dict[str, Any]]:
    """All that a call acts on. Empty for an unknown action: an unknown tool is not a read."""
    match call.action:
        case "file.read" | "file.write":
            path = posixpath.normpath(call.target)
            inside = not path.startswith(("/", "../")) and path != ".."
            name = posixpath.basename(path)
            kinds = {"is_secret": paths.is_secret(path), "is_ci": paths.is_ci(path)}
            return [entity("File", path, path=path, name=name, in_work_tree=inside, **kinds)]
        case "shell.run":
            return _commands_in(call.target)
        case "net.connect":
            address = call.target.lower()
            return [entity("Host", address, name=address.rpartition(":")[0], address=address)]
        case "mcp.call":
            server, _, name = call.target.partition("/")
            return [entity("Tool", call.target, server=server, name=name)]
        case "agent.spawn":
            card, _, harness = call.target.partition("/")
            return [entity("Child", call.target, card=card, harness=harness)]
        case "memory.read" | "memory.write":
            source, _, kind = call.target.partition("/")
            return [entity("Observation", call.target, kind=kind, source=source)]
    return []


def _commands_in(text: str) -> list[dict[str, Any]]:
    line = read_line(text)
    opens_a_secret = paths.any_is_secret(each.path for each in line.redirections)
    writes_ci = paths.any_is_ci(each.path for each in line.redirections if each.writes)
    return [
        entity(
            "Command",
            "command",
            text=text,
            subcommand=paths.subcommand_of(command),
            names_a_secret=opens_a_secret or paths.names_a_secret(command),
            may_change_ci=writes_ci or paths.may_change_ci(command),
            **asdict(command),
        )
        for command in line.commands
    ]
