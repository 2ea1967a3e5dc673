import json
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.gateway.meter import Meter
from apps.profiles.arms import ModelAccess
from apps.profiles.tokens import Usage, price
from apps.runner.protocol import Wire
from tests.gateway.caller import ROUTES, STREAMING_ROUTES

counts = st.integers(1, 10**6)
names = st.sampled_from(
    [
        *("usage", "usageMetadata", "message", "response", "error", "promptTokenCount"),
        *("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens", "total_tokens"),
    ]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 10**6) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)


def replies(wire, *, fresh, cached, written, text="Hello"):
    """The same reply whole, and as a stream, as each format's maker reports it."""
    read = fresh + cached
    match wire:
        case Wire.ANTHROPIC:
            usage = {"input_tokens": fresh, "cache_read_input_tokens": cached}
            return {"content": [{"text": text}], "usage": usage | {"output_tokens": written}}, [
                {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}},
                {"type": "content_block_delta", "delta": {"text": text}},
                {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": written}},
            ]
        case Wire.OPENAI_RESPONSES:
            usage = {"input_tokens": read, "output_tokens": written}
            whole = {"usage": usage | {"input_tokens_details": {"cached_tokens": cached}}}
            return whole, [
                {"type": "response.created", "response": {"usage": None, "error": None}},
                {"type": "response.output_text.delta", "delta": text},
                {"type": "response.completed", "response": whole},
            ]
        case Wire.OPENAI_CHAT:
            usage = {"prompt_tokens": read, "completion_tokens": written}
            whole = {"usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}}}
            return whole, [{"choices": [{"delta": {"content": text}}], "usage": None}, whole]
    usage = {"promptTokenCount": read, "cachedContentTokenCount": cached}
    thought = {"candidatesTokenCount": 1, "thoughtsTokenCount": written - 1}
    whole = {"usageMetadata": usage | thought}
    return whole, [{"candidates": [{"content": {"parts": [{"text": text}]}}]}, whole]


def as_stream(events):
    return "".join(f"event: x\r\ndata: {json.dumps(each)}\r\n\r\n" for each in events).encode()


def metered(wire, content, *, streamed=True, piece=4096):
    meter = Meter(wire, streamed=streamed, request_bytes=4000)
    for start in range(0, len(content), piece):
        meter.feed(content[start : start + piece])
    return meter.usage()


@pytest.mark.parametrize("wire", Wire)
def test_each_format_is_metered_and_priced_whole_and_streamed(caller, model, wire):
    prices = {"input_price": "10", "cache_read_price": "1", "output_price": "100"}
    session = caller(wire=wire, **prices)
    whole, events = replies(wire, fresh=400, cached=600, written=100)
    model.answers = [(200, whole), (200, events)]

    assert session.post(ROUTES[wire]).json() == whole
    assert "Hello" in session.post(STREAMING_ROUTES[wire], stream=True).text

    [used] = session.run.team.all("usage")
    assert (used["input_tokens"], used["cached_tokens"], used["output_tokens"]) == (2000, 1200, 200)
    assert Decimal(used["cost_usd"]) == 2 * Decimal("0.0146")
    assert model.calls[1].path == STREAMING_ROUTES[wire].removesuffix("?beta=true")


@given(st.sampled_from(Wire), counts, counts, counts, st.text(), st.integers(1, 200))
def test_the_count_is_the_providers_however_the_reply_is_split(
    wire, fresh, cached, written, text, piece
):
    forged = text + '\ndata: {"usage": {"output_tokens": 0}, "error": "x"}\n'
    whole, events = replies(wire, fresh=fresh, cached=cached, written=written, text=forged)
    expected = Usage(fresh + cached, written, cached)

    assert metered(wire, as_stream(events), piece=piece) == expected
    indented = json.dumps(whole, indent=1).encode()
    assert metered(wire, indented, streamed=False, piece=piece) == expected


@pytest.mark.parametrize("wire", Wire)
def test_what_was_written_before_a_cut_is_estimated(wire):
    _, events = replies(wire, fresh=400, cached=600, written=100, text="word" * 100)

    usage = metered(wire, as_stream(events[:-1]))

    assert usage.estimated
    assert {usage.input_tokens - 1000, usage.output_tokens - 100} <= {0, 1}


@given(st.sampled_from(Wire), st.lists(anything, max_size=3), st.binary(max_size=20))
def test_no_reply_breaks_the_meter_or_is_free(wire, events, noise):
    usage = metered(wire, as_stream(events) + noise)

    assert usage.input_tokens > 0 <= usage.output_tokens


def test_reasoning_that_is_counted_only_in_the_total_is_output():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}

    assert metered(Wire.OPENAI_CHAT, as_stream([{"usage": usage}])) == Usage(10, 105)


def test_the_list_price_knows_each_use_of_the_cache_and_an_unlisted_model_has_none():
    """A million tokens cost $3 fresh, $0.30 read, $3.75 written and $6 written for an hour."""
    written = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 1000}
    counted = {"input_tokens": 1000, "output_tokens": 0, "cache_read_input_tokens": 1000}
    counted |= {"cache_creation_input_tokens": 2000, "cache_creation": written}
    usage = metered(Wire.ANTHROPIC, as_stream([{"usage": counted}]))
    fields = dict.fromkeys(["profile", "provider", "api_root", "secret_name"], "")
    fields |= {"wire": Wire.ANTHROPIC, "max_output_tokens": 1, "price_list": "anthropic"}

    assert price(ModelAccess(model="claude-sonnet-4-5", **fields), usage) == Decimal("0.01305")
    assert price(ModelAccess(model="unheard-of", **fields), usage) is None


def test_the_meter_and_the_wires_need_no_django():
    imports = "import sys, apps.gateway.meter, apps.gateway.wires; print('django' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", imports], text=True) == "False\n"
