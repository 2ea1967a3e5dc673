"""An outside agent, on the official SDK's own server."""

import json
import socket
import threading

import uvicorn
from a2a.client.card_resolver import parse_agent_card
from a2a.helpers import get_message_text, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

TOKEN = "outside-0123456789abcdef"


def says(task, text):
    return task.new_agent_message([new_text_part(text)])


async def approves(task, text):
    await task.complete(says(task, "It looks right."))


async def keeps_working(task, text):
    if "Wrap up" in text:
        await task.complete(says(task, "Wrapped up."))


class OutsideAgent(AgentExecutor):
    """Answers each message with `act(task, text)`."""

    def __init__(self, act=approves, *, version="1.0", binding="JSONRPC", streams=True):
        self.act, self.version, self.binding, self.streams = act, version, binding, streams
        self.messages, self.cancelled, self.headers = [], [], []
        self.wants_token = True
        listener = socket.create_server(("127.0.0.1", 0))
        self.host = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = self.serves_at = f"http://{self.host}"
        card = parse_agent_card(self._card())
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        self._app = Starlette(
            routes=[
                Route("/.well-known/agent-card.json", lambda _: JSONResponse(self._card())),
                *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=version == "0.3"),
                *create_rest_routes(handler),
            ]
        )
        config = uvicorn.Config(
            self._admit, interface="asgi3", lifespan="off", ws="none", log_config=None
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def _card(self):
        about = {"name": "Auditor", "description": "Audits."}
        card = about | {"version": "1", "skills": [about | {"id": "audit", "tags": ["qa"]}]}
        card["defaultInputModes"] = card["defaultOutputModes"] = ["text/plain"]
        card["capabilities"] = {"streaming": self.streams}
        if self.version == "0.3":
            return card | {"url": self.serves_at, "protocolVersion": "0.3.0"}
        way = {"url": self.serves_at, "protocolBinding": self.binding, "protocolVersion": "1.0"}
        return card | {"supportedInterfaces": [way]}

    async def _admit(self, scope, receive, send):
        self.headers.append(headers := {k.decode(): v.decode() for k, v in scope["headers"]})
        is_public = scope["path"].startswith("/.well-known/") or not self.wants_token
        if is_public or headers.get("authorization") == f"Bearer {TOKEN}":
            await self._app(scope, receive, send)
        else:
            await Response(json.dumps(headers), 401)(scope, receive, send)

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            await task.start_work(says(task, "Reading it."))
        await self.act(task, get_message_text(context.message))

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    @property
    def texts(self):
        return [get_message_text(message) for message in self.messages]

    def close(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
