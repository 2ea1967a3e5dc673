"""Keeping what a terminal showed, with its timing, and sending that on in numbered parts."""

import json
import threading
import time
from collections import deque
from contextlib import suppress

from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import (
    MAX_RECORDING_BYTES,
    RECORDED_SIZE,
    Activity,
    Moment,
    MomentKind,
    Recorded,
    Size,
)
from apps.runner.redaction import Redactor
from apps.runner.terminal.masking import masked, visible
from apps.runner.terminal.rendering import call_in_a_line

_PART_SECONDS = 5
_PART_CHARACTERS = 500_000
_PART_MOMENTS = 10_000


def _text_of(moment: Moment) -> str:
    return moment[2] if moment[1] in ("o", "i") else ""


class _Lane:
    """Holds back its end, in which a secret may have begun. One thread adds and another takes."""

    def __init__(self, redactor: Redactor) -> None:
        self.moments: list[Moment] = []
        self._redactor = redactor
        self._before = ""

    def take(self, *, to_the_end: bool) -> list[Moment]:
        moments = self.moments[:]
        texts = [_text_of(moment) for moment in moments]
        count, to_hold = len(moments), 0 if to_the_end else self._redactor.longest
        while count and to_hold > 0:
            count -= 1
            to_hold -= len(visible(texts[count]))
        _, *shown = masked([self._before, *texts], self._redactor)
        self._before += "".join(map(visible, texts[:count]))
        self._before = self._before[-self._redactor.longest :]
        del self.moments[:count]
        settled = zip(moments[:count], shown, strict=False)
        return [(seconds, kind, text or data) for (seconds, kind, data), text in settled]


class Recorder:
    """Nothing waits for it but the session's report, and that not for long."""

    def __init__(self, platform: Platform, redactor: Redactor, records: Recorded) -> None:
        self._platform = platform
        self._redactor = redactor
        self._records = records
        self._began = time.monotonic()
        self._size = RECORDED_SIZE
        self._output, self._input = _Lane(redactor), _Lane(redactor)
        self._bytes = self._parts = 0
        self._counting = threading.Lock()
        self._unsent: deque[list[Moment]] = deque()
        self._closing = threading.Event()
        self._sender = threading.Thread(target=self._send_until_closed, daemon=True)
        self._sender.start()

    def drew(self, text: str, size: Size | None) -> None:
        """`text` has not been masked. With no size, it flows to any width."""
        if (size := size or RECORDED_SIZE) != self._size:
            self._size = size
            self._add(self._output, "r", str(size))
        if text:
            self._add(self._output, "o", text)

    def typed(self, keys: str) -> None:
        if self._records == "output_and_input":
            self._add(self._input, "i", keys.encode(errors="replace").decode())

    def reached(self, activity: Activity) -> None:
        if activity.kind == "tool_call":
            call = self._redactor(call_in_a_line(activity.text))
            self._add(self._output, "m", f"{activity.number}: {call}")
        self._add(self._output, "a", str(activity.number))

    def close(self) -> None:
        self._closing.set()

    def wait(self, seconds: float) -> None:
        """Once closed, for the last part to be sent."""
        self._sender.join(seconds)

    @property
    def _is_full(self) -> bool:
        return self._bytes > MAX_RECORDING_BYTES

    def _add(self, lane: _Lane, kind: MomentKind, data: str) -> None:
        if self._records == "off" or self._is_full:
            return
        with self._counting:
            moment = (round(time.monotonic() - self._began, 6), kind, data)
            self._bytes += len(json.dumps(moment)) + 1
            if not self._is_full:
                lane.moments.append(moment)

    def _send_until_closed(self) -> None:
        with suppress(Fenced):
            while not self._closing.wait(_PART_SECONDS):
                self._gather(to_the_end=False)
                self._send(ending="")
            # One that is full may have been cut in the middle of a secret.
            self._gather(to_the_end=not self._is_full)
            if self._bytes and not self._unsent:
                self._unsent.append([])
            self._send(ending="full" if self._is_full else "whole")

    def _gather(self, *, to_the_end: bool) -> None:
        """Into new parts only: the platform may have one that seemed not to arrive."""
        room = 0
        for lane in (self._output, self._input):
            for moment in lane.take(to_the_end=to_the_end):
                if room <= 0 or len(self._unsent[-1]) == _PART_MOMENTS:
                    self._unsent.append([])
                    room = _PART_CHARACTERS
                self._unsent[-1].append(moment)
                room -= len(moment[2])

    def _send(self, *, ending: str) -> None:
        """A part that cannot be stored waits for the next round."""
        with suppress(Rejected):
            while self._unsent:
                part = {"number": self._parts + 1, "moments": self._unsent[0]}
                its_ending = ending if len(self._unsent) == 1 else ""
                if not self._platform.post("recording", part | {"ending": its_ending})["stored"]:
                    return
                self._unsent.popleft()
                self._parts += 1
