import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Problem
from apps.gateway.wires import outgoing
from apps.profiles.models import Profile
from apps.runner.protocol import Wire
from tests.gateway.caller import ROUTES

CAP = 2000
LINK = "https://example.test/?secret"
FUNCTION = {"type": "function", "name": "run"}
NAMES = [
    *("tools", "type", "input", "messages", "contents", "content", "parts", "source", "url"),
    *("thinking", "budget_tokens", "stream", "generationConfig", "generation_config"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"),
]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=8,
)


def sent(wire, provider="local", **body):
    place = {"provider": provider, "wire": wire, "base_url": "http://model.test"}
    access = Profile(model="test-model", max_output_tokens=CAP, **place).access()
    content = json.dumps({"model": "test-model", **body}).encode()
    return json.loads(outgoing(access, ROUTES[wire], content).body)


@pytest.mark.parametrize(
    ("wire", "ours", "theirs"),
    [
        (
            Wire.ANTHROPIC,
            [{"name": "Read"}, {"type": "bash_20250124"}],
            ["web_fetch_20260318", "code_execution_20260521", "mcp_toolset", "advisor_20260301"],
        ),
        (
            Wire.OPENAI_RESPONSES,
            [FUNCTION, {"type": "custom"}, {"type": "shell", "environment": {"type": "local"}}],
            ["web_search", "mcp", "code_interpreter", "file_search", "shell", "x_search"],
        ),
        (Wire.OPENAI_CHAT, [FUNCTION], ["web_search", "retrieval", "not_yet_invented"]),
    ],
)
def test_only_tools_that_the_agent_runs_are_offered(wire, ours, theirs):
    struck = [{"type": name} for name in theirs]

    assert sent(wire, tools=struck + ours)["tools"] == ours
    assert "tools" not in sent(wire, tools=struck)


def test_a_providers_tool_is_struck_wherever_it_is_declared():
    functions = {"functionDeclarations": [{"name": "run"}]}
    late = {"type": "additional_tools", "tools": [{"type": "web_search"}, FUNCTION]}

    gemini = sent(Wire.GEMINI, tools=[{"googleSearch": {}}, functions | {"url_context": {}}])
    responses = sent(Wire.OPENAI_RESPONSES, input=[late], prompt={"id": "p"}, background=True)
    chat = sent(Wire.OPENAI_CHAT, web_search_options={}, models=["dearer"], n=100)

    assert gemini["tools"] == [functions]
    assert responses.pop("input")[0]["tools"] == [FUNCTION]
    assert set(responses) == {"model", "max_output_tokens"}
    assert set(chat) == {"model", "max_completion_tokens"}


@pytest.mark.parametrize(
    ("wire", "conversation", "holder", "part"),
    [
        (Wire.ANTHROPIC, "messages", "content", {"content": [{"source": {"url": LINK}}]}),
        (Wire.OPENAI_RESPONSES, "input", "content", {"file_url": LINK}),
        (Wire.OPENAI_RESPONSES, "input", "output", {"image_url": LINK}),
        (Wire.OPENAI_CHAT, "messages", "content", {"image_url": {"url": LINK}}),
        (Wire.GEMINI, "contents", "parts", {"fileData": {"fileUri": LINK}}),
    ],
)
def test_the_provider_fetches_no_url(wire, conversation, holder, part):
    inline = json.loads(json.dumps(part).replace(LINK, "data:image/png;base64,AAAA"))
    harmless = [{holder: [inline, {"text": LINK}, {"type": "tool_use", "input": {"url": LINK}}]}]

    assert sent(wire, **{conversation: harmless})[conversation] == harmless
    with pytest.raises(Problem, match="may not fetch a URL"):
        sent(wire, **{conversation: [{holder: [part]}]})


@pytest.mark.parametrize(
    ("provider", "asked", "read"),
    [
        ("ollama", "max_completion_tokens", "max_tokens"),
        ("together", "max_completion_tokens", "max_tokens"),
        ("cerebras", "max_tokens", "max_completion_tokens"),
        ("local", "max_tokens", "max_tokens"),
    ],
)
def test_the_output_limit_has_the_name_that_the_provider_reads(provider, asked, read):
    assert sent(Wire.OPENAI_CHAT, provider, **{asked: 50}) == {"model": "test-model", read: 50}


def test_thinking_is_made_to_fit_the_capped_output():
    thinking = {"type": "enabled", "budget_tokens": 31_999}

    roomy = sent(Wire.ANTHROPIC, max_tokens=32_000, thinking=thinking)

    assert (roomy["max_tokens"], roomy["thinking"]["budget_tokens"]) == (CAP, CAP - 1)
    assert "thinking" not in sent(Wire.ANTHROPIC, max_tokens=500, thinking=thinking)


@given(st.sampled_from(Wire), st.dictionaries(st.sampled_from(NAMES), values, max_size=4))
def test_any_body_is_refused_in_a_line_or_goes_out_capped(wire, body):
    try:
        out = sent(wire, **body)
    except Problem as problem:
        out = problem
    if isinstance(out, Problem):
        assert out.code in ("invalid", "link_not_allowed")
        return
    limits = {
        Wire.ANTHROPIC: ["max_tokens"],
        Wire.OPENAI_RESPONSES: ["max_output_tokens"],
        Wire.OPENAI_CHAT: ["max_tokens", "max_completion_tokens"],
        Wire.GEMINI: ["maxOutputTokens", "max_output_tokens"],
    }
    holder = out["generationConfig"] if wire is Wire.GEMINI else out
    [limit] = [holder[name] for name in limits[wire] if name in holder]
    assert 0 < limit <= CAP
