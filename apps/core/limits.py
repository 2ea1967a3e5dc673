"""Refusing a request that is too large, before it has been read."""

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def limit_body(application: ASGIApp, limit: int) -> ASGIApp:
    message = f"The request is too large. The limit is {limit // 2**20} MiB."

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def refuse() -> None:
            await JSONResponse({"code": "too_large", "message": message}, 413)(scope, receive, send)

        async def counted() -> Message:
            nonlocal received
            event = await receive()
            received += len(event.get("body", b""))
            if received <= limit:
                return event
            await refuse()
            return {"type": "http.disconnect"}

        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            await refuse()
        else:
            await application(scope, counted, send)

    return limited
