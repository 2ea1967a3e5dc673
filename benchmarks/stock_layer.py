"""The baseline of `fanout`: a server that sends a group's frames on, as Channels' manual does."""

import os
import socket
import sys
from typing import Any

import uvicorn
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings

GROUP = "viewers"


def options(redis_url: str) -> dict[str, Any]:
    """The layer blocks for as long as redis-py's own timeout, so that has to go."""
    return {"hosts": [{"address": redis_url, "socket_timeout": None}]}


class Viewer(AsyncWebsocketConsumer):
    groups = [GROUP]

    async def frame(self, event: dict[str, str]) -> None:
        await self.send(event["text"])


def main(descriptor: str) -> None:
    layer = {"BACKEND": "channels_redis.core.RedisChannelLayer"}
    configured = layer | {"CONFIG": options(os.environ["REDIS_URL"])}
    settings.configure(CHANNEL_LAYERS={"default": configured})
    config = uvicorn.Config(
        Viewer.as_asgi(),
        lifespan="off",
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        log_level="error",
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
