"""Rate limits by address, and by person. The API and the doors count their own keys."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from apps.console.middleware import View
from apps.core import rates
from apps.core.errors import TooManyRequests
from apps.runner.protocol import AGENT_ROUTES, RUNNER_ROUTES

_OUR_OWN = (f"{RUNNER_ROUTES}/", f"{AGENT_ROUTES}/")
_PUBLIC = ("/verify", "/.well-known/", "/a2a/.well-known/", "/openapi.json", "/schemas/")


def limit_strangers(application: ASGIApp) -> ASGIApp:
    """Where a credential is wanted, only a bad one counts: many callers may share an address."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        path, network = scope["path"], rates.network_of(scope["client"][0])
        is_turned_away = False

        async def turn_away(problem: TooManyRequests) -> None:
            reply = JSONResponse(problem.as_json(), problem.status, problem.headers)
            await reply(scope, receive, send)

        async def counting_refusals(message: Message) -> None:
            nonlocal is_turned_away
            if message["type"] == "http.response.start" and _is_refusal(path, message["status"]):
                try:
                    rates.refused.count(network)
                except TooManyRequests as problem:
                    is_turned_away = True
                    await turn_away(problem)
            if not is_turned_away:
                await send(message)

        if scope["type"] != "http" or path.startswith(_OUR_OWN):
            await application(scope, receive, send)
            return
        try:
            if path.startswith(_PUBLIC):
                rates.public.count(network)
        except TooManyRequests as problem:
            await turn_away(problem)
        else:
            await application(scope, receive, counting_refusals)

    return limited


def _is_refusal(path: str, status: int) -> bool:
    return status == 401 or (status == 404 and path.startswith("/hooks/"))


def limit_people(respond: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if request.user.is_authenticated:
                rates.signed_in.count(request.user.pk)
        except TooManyRequests as problem:
            if request.get_preferred_type(["application/json", "text/html"]) == "text/html":
                said = {"content": problem.message, "content_type": "text/plain"}
                return HttpResponse(**said, status=problem.status, headers=problem.headers)
            return JsonResponse(problem.as_json(), status=problem.status, headers=problem.headers)
        return respond(request)

    return middleware
