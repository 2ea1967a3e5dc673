"""One task on an outside agent: send the prompt, follow it, pass on mail, and cancel."""

import asyncio
import logging
from dataclasses import replace
from itertools import count
from uuid import UUID, uuid5

import httpx
from a2a.client import A2ACardResolver, Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
)
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from a2a.utils.errors import A2AError

from apps.core.text import one_line
from apps.runner.harnesses.a2a.progress import Progress, ended_without
from apps.runner.harnesses.a2a.transport import Barred, Unusable, client_for
from apps.runner.output import PlainOutput
from apps.runner.platform import Fenced
from apps.runner.protocol import HEARTBEAT_SECONDS, MESSAGE_ID, OutsideAgent, Report
from apps.runner.stage import Stage

_BINDINGS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]
_TICK_SECONDS = 0.1
_SLOWEST_POLL_SECONDS = 3
_QUIET_STREAM_SECONDS = 300
_PARTING_SECONDS = 5
_TRIES = 10

_HOW_TO_ANSWER = """\
# How to answer

You are called over A2A. Whatever is said above, you have no work tree and none of Rensei's tools: \
these messages are all that you are given. Complete the task with a data part that holds \
{"verdict": "passed" | "failed" | "blocked", "summary": "..."}, or with that JSON as your whole \
text. A task that is completed without one counts as passed."""


def call(stage: Stage) -> Report:
    assert stage.job.outside_agent is not None
    # The SDK's warnings quote the agent, and nothing redacts the runner's log.
    logging.disable()
    return asyncio.run(_Call(stage.job.outside_agent, stage).attend())


class _Call:
    _streaming: Client
    _plain: Client

    def __init__(self, agent: OutsideAgent, stage: Stage) -> None:
        self._agent, self._stage = agent, stage
        self._progress = Progress(stage)
        self._has_asked = False
        self._patient = ClientCallContext(timeout=stage.job.timeout_seconds + _PARTING_SECONDS)
        """For a message: an agent may hold its reply until it has done the work."""

    async def attend(self) -> Report:
        stage = self._stage
        should_stop = stage.watch(PlainOutput(stage.spool, stage.redact))
        async with client_for(self._agent, stage) as http:
            talk = asyncio.create_task(self._talk(http))
            while not (talk.done() or should_stop()):
                await asyncio.wait([talk], timeout=_TICK_SECONDS)
            await self._wait_for_a_task_to_cancel(talk)
            talk.cancel()
            await asyncio.wait([talk])
            report = stage.report_on(None, "") if talk.cancelled() else talk.result()
            self._progress.record_artifacts()
            if self._progress.is_open:
                await self._cancel()
        return report

    async def _wait_for_a_task_to_cancel(self, talk: asyncio.Task[Report]) -> None:
        """The prompt may be on its way, and its task has no id until the agent answers."""
        deadline = self._stage.clock.now() + _PARTING_SECONDS
        while self._has_asked and not (talk.done() or self._progress.task_id):
            if self._stage.clock.now() > deadline:
                self._stage.spool.add("error", "The outside agent has named no task to cancel.")
                return
            await asyncio.sleep(_TICK_SECONDS)

    async def _talk(self, http: httpx.AsyncClient) -> Report:
        try:
            await self._read_agent_card(http)
            await self._see_the_task_through()
            return self._progress.report()
        except Fenced:
            raise
        except Barred as barred:
            if self._progress.is_open:  # The cause may be a stop that we are about to hear of.
                await asyncio.sleep(2 * HEARTBEAT_SECONDS)
            report = Report("blocked", note=str(barred))
        except Unusable as unusable:
            report = Report("unreachable", note=str(unusable))
        except Exception as error:  # A malformed reply raises whatever the SDK trips over.
            fact = f"The outside agent at {self._agent.url} could not be used: {self._said(error)}"
            report = Report("unreachable", note=f"{fact} Check that it is up, and speaks A2A.")
        self._stage.spool.add("error", report.note)
        return report

    def _said(self, error: Exception) -> str:
        said = self._stage.redact(str(error)).partition("\nFor more information")[0]
        return f"{one_line(said, 300).rstrip('.: ') or type(error).__name__}."

    async def _read_agent_card(self, http: httpx.AsyncClient) -> None:
        base, path = self._agent.url, AGENT_CARD_WELL_KNOWN_PATH
        if httpx.URL(base).path.endswith(".json"):
            base, _, path = base.rpartition("/")
        config = ClientConfig(httpx_client=http, supported_protocol_bindings=_BINDINGS)
        streaming = ClientFactory(replace(config, polling=True))
        plain = ClientFactory(replace(config, polling=True, streaming=False))
        card = await A2ACardResolver(http, base, path).get_agent_card()
        self._streaming, self._plain = streaming.create(card), plain.create(card)

    async def _see_the_task_through(self) -> None:
        courier = asyncio.create_task(self._pass_on_mail())
        try:
            await self._send_prompt()
            await self._poll()
            await asyncio.wait([courier], timeout=_PARTING_SECONDS)
        finally:
            courier.cancel()

    def _prompt(self) -> Message:
        job, context_id = self._stage.job, self._agent.context_id
        files = [f"# {name}\n\n{text}" for name, text in job.attachments.items()]
        sections = [job.brief.instructions, job.brief.prompt, *files, _HOW_TO_ANSWER]
        return Message(
            message_id=str(uuid5(UUID(context_id), "prompt")),
            context_id=context_id,
            role=Role.ROLE_USER,
            parts=[Part(text="\n\n".join(filter(None, sections)))],
        )

    async def _send_prompt(self) -> None:
        """A stream that is cut or falls silent is given up, and the task is polled."""
        progress, request = self._progress, SendMessageRequest(message=self._prompt())
        self._has_asked, unacknowledged = True, self._stage.job.brief.prompt
        try:
            async with asyncio.timeout(None) as quiet:
                async for event in self._streaming.send_message(request, context=self._patient):
                    progress.take(event)
                    await self._acknowledge(unacknowledged)
                    unacknowledged = ""
                    if progress.is_settled:
                        return
                    quiet.reschedule(asyncio.get_running_loop().time() + _QUIET_STREAM_SECONDS)
        except (A2AError, TimeoutError):
            if not progress.task_id:
                raise
        if not progress.task_id:
            raise A2AClientError("it answered with neither a task nor a message")

    async def _poll(self) -> None:
        pause, failures = _TICK_SECONDS, 0
        while not self._progress.is_settled:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _SLOWEST_POLL_SECONDS)
            try:
                task = await self._plain.get_task(GetTaskRequest(id=self._progress.task_id))
            except A2AClientError:
                if (failures := failures + 1) == _TRIES:
                    raise
            else:
                failures = 0
                self._progress.take_task(task)

    async def _pass_on_mail(self) -> None:
        while not self._progress.is_settled:
            if not (self._progress.task_id and (text := self._stage.spool.mail.take())):
                await asyncio.sleep(_TICK_SECONDS)
                continue
            name = MESSAGE_ID.findall(text)[0]
            try:
                await self._deliver(name, text)
            except Exception as error:  # The task goes on, and the message stays unacknowledged.
                complaint = f"The outside agent did not take {name}: {self._said(error)}"
                self._stage.spool.add("error", complaint)

    async def _deliver(self, name: str, text: str) -> None:
        message = Message(message_id=name, role=Role.ROLE_USER, parts=[Part(text=text)])
        message.task_id, message.context_id = self._progress.task_id, self._progress.context_id
        request = SendMessageRequest(message=message)
        for tries in count(1):
            try:
                async for reply in self._plain.send_message(request, context=self._patient):
                    self._progress.hear(reply.message)
                    if ended_without(name, reply.task):
                        raise Unusable("its task had ended")
                break
            except A2AClientError:
                if tries == _TRIES:
                    raise
                await asyncio.sleep(_SLOWEST_POLL_SECONDS)
        await self._acknowledge(name)

    async def _acknowledge(self, accepted: str) -> None:
        await asyncio.to_thread(self._stage.spool.mail.acknowledge_those_in, accepted.encode())

    async def _cancel(self) -> None:
        try:
            async with asyncio.timeout(_PARTING_SECONDS):
                await self._plain.cancel_task(CancelTaskRequest(id=self._progress.task_id))
        except Exception as error:  # However it goes, the session has ended.
            complaint = f"The outside agent's task may still be running: {self._said(error)}"
            self._stage.spool.add("error", complaint)
