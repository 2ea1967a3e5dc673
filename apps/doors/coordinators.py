"""The routes that `rensei.coordinators` calls, with a spawn key."""

import tempfile
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.core.validation import parsed
from apps.doors.entry import caller_at
from apps.sessions.asgi import door
from apps.sessions.asks import patiently
from apps.swarm.coordinators import BundleRequest, MailRequest, bundle_work, look_at_mail


@door
async def _mail(request: Request, send: Send) -> None:
    caller, asked = await caller_at(request), parsed(await request.body(), MailRequest)
    with tenant(caller.agent.org_id):
        wait = await patiently(look_at_mail, caller, asked, abandoned=request.is_disconnected)
        try:
            mailbox = await wait.outcome(abandoned=request.is_disconnected)
        except ConnectionAbortedError:
            return
    await JSONResponse(mailbox.model_dump(mode="json"))(request.scope, request.receive, send)


@door
async def _bundle(request: Request, send: Send) -> None:
    caller, asked = await caller_at(request), parsed(await request.body(), BundleRequest)
    with tempfile.TemporaryDirectory() as folder, tenant(caller.agent.org_id):
        path = Path(folder, "work.bundle")
        await patiently(
            bundle_work, asked.agent, path, actor=caller, abandoned=request.is_disconnected
        )
        await FileResponse(path)(request.scope, request.receive, send)


ROUTES = {"/coordinator/v1/mail": _mail, "/coordinator/v1/bundle": _bundle}
