"""One request, given to the official SDK's dispatcher."""

import re
from contextlib import suppress

from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import VERSION_HEADER
from a2a.utils.errors import VersionNotSupportedError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from apps.core.threads import in_thread
from apps.doors.a2a import cards
from apps.doors.a2a.address import Address
from apps.doors.a2a.handler import Visit
from apps.swarm.callers import Caller


def public_card(address: Address, request: Request) -> Response:
    return JSONResponse(agent_card_to_dict(cards.platform_card(cards.base_url(address, request))))


async def answer(caller: Caller, address: Address, request: Request) -> Response:
    if address.is_agent_card:
        card = await in_thread(cards.card_at, caller, address, cards.base_url(address, request))
        return JSONResponse(agent_card_to_dict(card), headers={"Cache-Control": "no-store"})
    await request.body()  # The dispatcher would log a hang-up as a fault of ours.
    if not _speaks_our_version(request):
        error = VersionNotSupportedError(f"Set {VERSION_HEADER} to {' or '.join(cards.VERSIONS)}.")
        return JSONResponse(build_error_response(await _id_of(request), error))
    dispatcher = JsonRpcDispatcher(Visit(caller, address, request), enable_v0_3_compat=True)
    return await dispatcher.handle_requests(request)


def _speaks_our_version(request: Request) -> bool:
    """The SDK compares only the major number, and has no such error for a method of 0.3."""
    named = request.headers.get(VERSION_HEADER, "")
    return not named or re.sub(r"^(\d+\.\d+)\.\d+$", r"\1", named) in cards.VERSIONS


async def _id_of(request: Request) -> str | int | None:
    with suppress(ValueError, RecursionError):
        match await request.json():
            case {"id": str() | int() as request_id}:
                return request_id
    return None
