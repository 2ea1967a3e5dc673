"""Time to first token through the gateway, beside a direct call, with 20 streams started at once.

Each stream belongs to a running session of its own, on a stack that is up, with a key to add and
a cap on the org. Every call opens a new connection, as a runner's does. The two ways take turns,
and the medians over all their streams are compared.
"""

import asyncio
import json
import shlex
import statistics
import sys
import time
from multiprocessing import Process
from socket import create_server, socket
from typing import Any
from urllib.parse import urlsplit

import httpx
import psycopg
from aiohttp import web

from apps.runner.protocol import AGENT_ROUTES
from benchmarks.stack import Stack, running

STREAMS = 20
ROUNDS = 15
FIRST_TOKEN_SECONDS = 0.2
TOKENS, SECONDS_PER_TOKEN = 20, 0.01
PROMPT_BYTES = 16_000
TARGET_RATIO = 1.1

ROUTE = "/v1/chat/completions"
MESSAGES = [{"role": "user", "content": "Fix it. " * (PROMPT_BYTES // 8)}]
BODY = json.dumps({"model": "slow", "stream": True, "messages": MESSAGES})
USAGE = {"prompt_tokens": PROMPT_BYTES // 4, "completion_tokens": TOKENS}
# A session's token is struck from all that it prints, so the agent hands it to the model.
HAND_OVER = """
import json, os, time, urllib.request as http
body = json.dumps({"model": "slow", "user": os.environ["RENSEI_TOKEN"]}).encode()
http.urlopen(os.environ["RENSEI_MODEL_URL"] + "/v1/chat/completions", body).read()
time.sleep(600)
"""


def serve_model(listener: socket) -> None:
    tokens: list[str] = []

    async def handed_over(request: web.Request) -> web.Response:
        return web.json_response(tokens)

    async def complete(request: web.Request) -> web.StreamResponse:
        if token := (await request.json()).get("user"):
            tokens.append(token)
            return web.json_response({"usage": USAGE})
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await asyncio.sleep(FIRST_TOKEN_SECONDS)
        await stream.prepare(request)
        for _ in range(TOKENS):
            await stream.write(b'data: {"choices": [{"delta": {"content": "word"}}]}\n\n')
            await asyncio.sleep(SECONDS_PER_TOKEN)
        await stream.write(f"data: {json.dumps({'choices': [], 'usage': USAGE})}\n\n".encode())
        return stream

    model = web.Application()
    model.add_routes([web.post(ROUTE, complete), web.get("/tokens", handed_over)])
    web.run_app(model, sock=listener, print=None)


async def seconds_to_first_token(url: str, token: str, began: float) -> float:
    target = urlsplit(url)
    reader, writer = await asyncio.open_connection(target.hostname, target.port)
    writer.write(
        f"POST {target.path} HTTP/1.1\r\nHost: {target.netloc}\r\nConnection: close\r\n"
        f"Authorization: Bearer {token}\r\nContent-Length: {len(BODY)}\r\n\r\n{BODY}".encode()
    )
    await reader.readuntil(b'"word"')
    seconds = time.perf_counter() - began
    await reader.read()
    writer.close()
    return seconds


async def one_round(url: str, tokens: list[str]) -> list[float]:
    began = time.perf_counter()
    return await asyncio.gather(*(seconds_to_first_token(url, token, began) for token in tokens))


def start_sessions(stack: Stack, api: httpx.Client, model_url: str) -> list[str]:
    """Returns their agents' tokens, once each has made a call."""
    with psycopg.connect(stack.home.state()["settings"]["DATABASE_URL"]) as database:
        database.execute("UPDATE pools_pool SET capacity = %s", [STREAMS])
    api.post("caps/", json={"limit_usd": "1000"}).raise_for_status()
    order: dict[str, Any] = {
        "title": "Fix it",
        "repository": str(stack.repository()),
        "test_command": "true",
        "agent_command": shlex.join([sys.executable, "-c", HAND_OVER]),
        "model": {"provider": "local", "model": "slow", "base_url": model_url, "api_key": "a-key"},
    }
    for _ in range(STREAMS):
        api.post("runs/", json=order).raise_for_status()
    deadline = time.monotonic() + 300
    while len(tokens := httpx.get(f"{model_url}/tokens", trust_env=False).json()) < STREAMS:
        if time.monotonic() > deadline:
            raise SystemExit(f"Only {len(tokens)} sessions started. Run `rensei doctor`.")
        time.sleep(0.5)
    return tokens


def measure(stack: Stack, model_url: str) -> tuple[list[float], list[float]]:
    home = stack.home
    url, key = home.state()["url"], {"Authorization": f"Bearer {home.api_key.read_text()}"}
    ours: list[float] = []
    direct: list[float] = []
    with httpx.Client(base_url=f"{url}/api/v1/", headers=key, trust_env=False, timeout=60) as api:
        try:
            tokens = start_sessions(stack, api, model_url)
            for _ in range(ROUNDS):
                direct += asyncio.run(one_round(model_url + ROUTE, tokens))
                ours += asyncio.run(one_round(f"{url}{AGENT_ROUTES}/model{ROUTE}", tokens))
                last = (statistics.median(each[-STREAMS:]) * 1000 for each in (ours, direct))
                print("ours {:.1f} ms, direct {:.1f} ms".format(*last))
            # It counts only if every stream was really metered.
            [usage] = api.get("usage/").json()["results"]
            if usage["output_tokens"] != (ROUNDS + 1) * STREAMS * TOKENS:
                raise SystemExit(f"The gateway did not meter every stream: {usage}")
        finally:
            stop_sessions(api)
    return ours, direct


def stop_sessions(api: httpx.Client) -> None:
    """A session outlives the stack, so each has to end first."""
    for run in api.get("runs/").json()["results"]:
        api.post(f"runs/{run['id']}/cancel/")
    while not all(session["ended_at"] for session in api.get("sessions/").json()["results"]):
        time.sleep(0.5)


def main() -> int:
    listener = create_server(("127.0.0.1", 0))
    model = Process(target=serve_model, args=[listener])
    model.start()
    try:
        with running() as stack:
            times = measure(stack, f"http://127.0.0.1:{listener.getsockname()[1]}")
    finally:
        model.kill()

    ours, direct = (statistics.median(each) * 1000 for each in times)
    met = ours <= TARGET_RATIO * direct
    figures = {"name": "gateway", "ours": round(ours, 1), "baseline": round(direct, 1)}
    print(json.dumps(figures | {"unit": "ms", "met": met, "ratio": round(ours / direct, 3)}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
