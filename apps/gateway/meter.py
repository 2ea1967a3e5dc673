"""Read a provider's own count of tokens out of a reply as it passes through."""

import json
import re
from dataclasses import replace
from typing import Any

from apps.profiles.tokens import Usage
from apps.runner.protocol import Wire

_MAX_HELD_BYTES = 32 * 2**20
_BYTES_PER_TOKEN = 4
_DIALECTS = {
    Wire.ANTHROPIC: ("anthropic", "default", "usage"),
    Wire.OPENAI_RESPONSES: ("openai", "responses", "usage"),
    Wire.OPENAI_CHAT: ("openai", "chat", "usage"),
    Wire.GEMINI: ("google", "default", "usageMetadata"),
}
_WORTH_PARSING = re.compile(rb'"(usage|usageMetadata|error)"(?!:\s*null)')
_WRITTEN = re.compile(
    rb'"(?:text|content|delta|thinking|reasoning|reasoning_content|arguments|partial_json)":\s*'
    rb'"((?:[^"\\]++|\\.)*+)"'
)


class Meter:
    def __init__(self, wire: Wire, *, streamed: bool, request_bytes: int) -> None:
        self._provider, self._flavor, self._member = _DIALECTS[wire]
        self._streamed = streamed
        self._request_bytes = request_bytes
        self._held = bytearray()
        self._reported: dict[str, Any] = {}
        self._uncounted_bytes = 0
        """What the model has written since the provider last gave a count."""
        self.error = b""
        """What the provider said went wrong, in a reply that had begun well."""

    def feed(self, chunk: bytes) -> None:
        if len(self._held) < _MAX_HELD_BYTES:
            self._held += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._held = self._held.split(b"\n")
            for line in lines:
                self._read(line)

    def _read(self, text: bytearray) -> None:
        self._uncounted_bytes += sum(map(len, _WRITTEN.findall(text)))
        if not _WORTH_PARSING.search(text):
            return
        try:
            event = json.loads(text.removeprefix(b"data:"))
            # Anthropic's first event wraps a message, and OpenAI's last one wraps a response.
            wrapped = (event.get(name) for name in ("message", "response"))
            holder = next((each for each in wrapped if isinstance(each, dict)), event)
            counts = (holder.get(self._member) or {}).items()
        except (ValueError, AttributeError, RecursionError):
            return
        if error := holder.get("error") or (event.get("type") == "error" and event):
            self.error = json.dumps({"error": error}).encode()
        for name, count in counts:
            self._uncounted_bytes = 0
            # Counts only grow. Some servers end by repeating as zero what they gave at first.
            if count or (count == 0 and name not in self._reported):
                self._reported[name] = count

    def usage(self) -> Usage:
        """What was not counted, as when a stream is cut, is estimated. It is never free."""
        self._read(self._held)
        self._held = bytearray()
        uncounted = -(-self._uncounted_bytes // _BYTES_PER_TOKEN)
        if (counted := self._counted()) is None:
            return Usage(self._request_bytes // _BYTES_PER_TOKEN + 1, uncounted, estimated=True)
        written = counted.output_tokens + uncounted
        return replace(counted, output_tokens=written, estimated=uncounted > 0)

    @property
    def was_turned_away(self) -> bool:
        """The reply was an error and nothing else, so nothing was used."""
        return bool(self.error) and not (self._reported or self._uncounted_bytes)

    def _counted(self) -> Usage | None:
        import genai_prices  # Slow to load, and only the gateway needs it.

        try:
            counted = genai_prices.extract_usage(
                {self._member: self._reported}, provider_id=self._provider, api_flavor=self._flavor
            ).usage
            read, written = int(counted.input_tokens or 0), int(counted.output_tokens or 0)
            usage = Usage(
                read,
                # xAI counts reasoning in the total alone.
                max(written, int(self._reported.get("total_tokens", 0)) - read),
                int(counted.cache_read_tokens or 0),
                int(counted.cache_write_tokens or 0),
                int(counted.cache_write_1h_tokens or 0),
            )
        except (ValueError, TypeError):
            return None
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        return usage if read and cached <= read else None
