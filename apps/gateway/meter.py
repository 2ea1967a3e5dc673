"""Read a provider's own count of tokens out of a reply as it passes through."""

import json
from typing import Any

from apps.profiles.metering import Usage
from apps.runner.protocol import Wire

_MAX_HELD_BYTES = 32 * 2**20
_BYTES_PER_TOKEN = 4
_DIALECTS = {
    Wire.ANTHROPIC: ("anthropic", "default", "usage"),
    Wire.OPENAI_RESPONSES: ("openai", "responses", "usage"),
    Wire.OPENAI_CHAT: ("openai", "chat", "usage"),
    Wire.GEMINI: ("google", "default", "usageMetadata"),
}


class Meter:
    def __init__(self, wire: Wire, *, streamed: bool, request_bytes: int) -> None:
        self._provider, self._flavor, self._member = _DIALECTS[wire]
        self._streamed = streamed
        self._request_bytes = request_bytes
        self._reply_bytes = 0
        self._held = bytearray()
        self._reported: dict[str, Any] = {}

    def feed(self, chunk: bytes) -> None:
        self._reply_bytes += len(chunk)
        if len(self._held) < _MAX_HELD_BYTES:
            self._held += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._held = self._held.split(b"\n")
            for line in lines:
                self._read(line)

    def _read(self, text: bytearray) -> None:
        if self._member.encode() not in text:
            return
        try:
            event = json.loads(text.removeprefix(b"data:"))
            # Anthropic's first event wraps a message, and OpenAI's last one wraps a response.
            holder = event.get("message") or event.get("response") or event
            counts = (holder.get(self._member) or {}).items()
        except (ValueError, AttributeError):
            return
        self._reported |= {name: count for name, count in counts if count is not None}

    def usage(self) -> Usage:
        """With no count to read, as when a stream is cut, an estimate. It is never free."""
        import genai_prices  # Slow to load, and only the gateway needs it.

        self._read(self._held)
        try:
            counted = genai_prices.extract_usage(
                {self._member: self._reported}, provider_id=self._provider, api_flavor=self._flavor
            ).usage
            if counted.input_tokens:
                return Usage(
                    int(counted.input_tokens),
                    int(counted.output_tokens or 0),
                    int(counted.cache_read_tokens or 0),
                    int(counted.cache_write_tokens or 0),
                )
        except ValueError:
            pass
        sizes = (self._request_bytes, self._reply_bytes)
        read, written = (size // _BYTES_PER_TOKEN + 1 for size in sizes)
        return Usage(read, written, estimated=True)
