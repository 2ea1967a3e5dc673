"""`antigravity.py SETUP [CONVERSATION]`: Google's SDK, on standard input and output.

It runs in the sandbox as a lone file, in the environment that the SDK was installed in.
"""

import asyncio
import json
import os
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from google.antigravity import Agent, LocalAgentConfig, LocalOpenAIAgentConfig, types
from google.antigravity.hooks import hooks, policy

SETUP = json.loads(Path(sys.argv[1]).read_text())
ask = runpy.run_path(SETUP["hook"])["ask"]
# A step does not carry the id that the hook was given, so the two are paired by tool, in order.
allowed: dict[str, list[str | None]] = defaultdict(list)
noted: set[str] = set()


def report(**message: object) -> None:
    print(json.dumps(message, default=str), flush=True)


def name_of(call: types.ToolCall) -> str:
    return f"mcp__{call.server_name}__{call.name}" if call.server_name else str(call.name)


def allowed_of(call: types.ToolCall) -> list[str | None]:
    """A step calls a new file an edit."""
    return allowed["edit_file" if name_of(call) == "create_file" else name_of(call)]


@hooks.on_session_start
async def check_in() -> None:
    """The program calls this, so it shows that the program knows of our hooks."""
    ask({"loaded": True})
    report(ready=True)


@hooks.pre_tool_call_decide
async def rule(call: types.ToolCall) -> types.HookResult:
    """An exception denies the call."""
    report(tool=name_of(call), input=call.args)
    question = {"id": call.id, "tool": name_of(call), "input": call.args}
    if objection := await asyncio.to_thread(ask, question):
        report(result=objection, id=call.id, failed=True)
        return types.HookResult(allow=False, message=objection)
    allowed_of(call).append(call.id)
    if name_of(call) != "run_command":
        return types.HookResult()
    # No hook sees `manage_task`, which can type into a running command. This leaves it no reader.
    deaf = f"exec </dev/null; {call.args['CommandLine']}"
    return types.HookResult(modified_args=call.args | {"CommandLine": deaf})


def note_results(step: types.Step) -> None:
    """From the steps: with a hook after each call, the program hangs when a task is killed."""
    failed = step.status != types.StepStatus.DONE
    for call in step.tool_calls if step.id not in noted else ():
        text = step.error if failed else call.args.get("combined_output", "Done.")
        waiting = allowed_of(call)
        report(result=text, id=waiting.pop(0) if waiting else step.id, failed=failed)
    noted.add(step.id)


def configuration(conversation: str | None = None) -> Any:
    tools = [types.BuiltinTools(name) for name in SETUP["tools"]]
    # A lazy tool's schema is a file outside the tree, which the agent may not read.
    remote = {"timeout_seconds": SETUP["longest_call"], "force_all_tools_eager": True}
    # So is a result of over 4 KB, unless the limit is raised.
    capabilities = types.CapabilitiesConfig(
        enabled_tools=tools, enable_subagents=False, mcp_max_output_bytes=100_000
    )
    common = {
        "system_instructions": SETUP["instructions"],
        "capabilities": capabilities,
        "policies": [policy.allow_all()],
        "hooks": [check_in, rule],
        "mcp_servers": [
            types.McpStreamableHttpServer(name=name, url=url, **remote)
            for name, url in SETUP["servers"].items()
        ],
        "workspaces": [os.getcwd()],
        "save_dir": f"{SETUP['state']}/conversations",
        "app_data_dir": f"{SETUP['state']}/data",
        "conversation_id": conversation,
    }
    if SETUP["wire"] == "openai_chat":
        return LocalOpenAIAgentConfig(model=SETUP["model"], base_url=f"{SETUP['url']}/v1", **common)
    endpoint = types.GeminiAPIEndpoint(base_url=SETUP["url"], api_key=SETUP["key"])
    model = types.ModelTarget(name=SETUP["model"], endpoint=endpoint)
    return LocalAgentConfig(models=[model], api_key=SETUP["key"], **common)


async def follow(agent: Agent) -> None:
    error = ""
    try:
        async for step in agent.conversation.receive_steps():
            report(conversation=agent.conversation_id)
            if step.tool_calls and step.status in (types.StepStatus.DONE, types.StepStatus.ERROR):
                note_results(step)
            if step.source == types.StepSource.SYSTEM and step.error:
                error = step.error
            elif step.source == types.StepSource.MODEL and step.status == types.StepStatus.DONE:
                error = ""
                is_a_reply = step.target == types.StepTarget.USER
                report(thought=step.thinking, response=step.content if is_a_reply else "")
    except (Exception, types.AntigravityCancelledError) as raised:
        error = str(raised) or type(raised).__name__
    report(ended=error, tokens=agent.conversation.total_usage.total_token_count or 0)


async def follow_every_turn(agent: Agent) -> None:
    """The program begins one by itself for a message that came as the last one ended."""
    while True:
        if not agent.conversation.connection.is_idle:
            await follow(agent)
        await asyncio.sleep(0.01)


async def main() -> None:
    async with Agent(configuration(*sys.argv[2:])) as agent:
        following = asyncio.create_task(follow_every_turn(agent))
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = json.loads(line)
            if "cancel" in order:
                await agent.conversation.cancel()
            else:
                await agent.conversation.connection.send(order["say"])
        following.cancel()


if __name__ == "__main__":
    asyncio.run(main())
