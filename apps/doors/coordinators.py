"""The routes that `rensei.coordinators` calls, with a spawn key."""

import tempfile
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.core.threads import in_thread
from apps.core.validation import parsed
from apps.doors.entry import caller_at
from apps.sessions.asgi import door
from apps.swarm.coordinators import BundleRequest, MailRequest, bundle_work, look_at_mail


@door
async def _mail(request: Request, send: Send) -> None:
    caller, asked = await caller_at(request), parsed(await request.body(), MailRequest)
    with tenant(caller.agent.org_id):
        wait = await in_thread(look_at_mail, caller, asked)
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
        await in_thread(bundle_work, asked.agent, path, actor=caller)
        await FileResponse(path)(request.scope, request.receive, send)


ROUTES = {"/coordinator/v1/mail": _mail, "/coordinator/v1/bundle": _bundle}
