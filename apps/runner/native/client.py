"""The model, through the gateway. Only the client for the session's wire format is imported."""

import time
from collections.abc import Sequence

from pydantic_ai.direct import model_request_sync
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from apps.runner.protocol import Brief, Wire

_PAUSES_BETWEEN_TRIES = (1, 2, 4, 8)
_TIMEOUT_SECONDS = 3600
"""Longer than the runner will hold a call, so that it is the runner that decides."""


class ModelUnusable(Exception):
    pass


def _model(wire: Wire, name: str, url: str, token: str) -> Model:
    if wire is Wire.ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=token, base_url=url))
    if wire is Wire.GEMINI:
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=token, base_url=url))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key=token, base_url=f"{url}/v1")
    kind = OpenAIChatModel if wire is Wire.OPENAI_CHAT else OpenAIResponsesModel
    return kind(name, provider=provider)


def _may_pass(error: Exception) -> bool:
    return not isinstance(error, ModelHTTPError) or error.status_code in (
        408,
        429,
        *range(500, 600),
    )


class ModelClient:
    def __init__(self, brief: Brief, *, url: str, token: str) -> None:
        wire = Wire(brief.wire)
        self._model = _model(wire, brief.model, url, token)
        self._settings = ModelSettings(
            max_tokens=brief.max_output_tokens, timeout=_TIMEOUT_SECONDS, max_retries=0
        )
        if wire is Wire.ANTHROPIC:  # The others cache a repeated prefix without being asked.
            self._settings["cache"] = True

    def ask(self, messages: Sequence[ModelMessage], tools: list[ToolDefinition]) -> ModelResponse:
        pauses = iter(_PAUSES_BETWEEN_TRIES)
        while True:
            try:
                return model_request_sync(
                    self._model,
                    messages,
                    model_settings=self._settings,
                    model_request_parameters=ModelRequestParameters(function_tools=tools),
                )
            except (ModelAPIError, UnexpectedModelBehavior) as error:
                if not _may_pass(error) or (pause := next(pauses, None)) is None:
                    raise ModelUnusable(str(error)) from None
                time.sleep(pause)
