"""The `outputs` of `agent.invoke`: reading the data that its agent hands back."""

import json
from typing import Any
from uuid import UUID

from apps.core.errors import Invalid
from apps.orgs.selectors import secret_values
from apps.runner.redaction import Redactor
from apps.sessions.data import Data, readers
from apps.workflows.language.actions import Invoke
from apps.workflows.language.shapes import conform
from apps.workflows.language.values import keepable
from apps.workflows.models import Step


def read(origin: UUID, text: str) -> Data | None:
    step = Step.objects.filter(id=origin).select_related("run__revision").first()
    config = step.run.revision.graph.nodes[step.node].config if step else None
    if not (isinstance(config, Invoke) and config.outputs):
        return None
    given = _redacted(keepable(_parsed(text), "data"), Redactor(secret_values()))
    return keepable(conform(given, config.outputs, "data"), "data")


def _parsed(text: str) -> Data:
    try:
        data = json.loads(text.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise Invalid("invalid", f"data is not JSON ({error}). Give one JSON object.") from None
    if not isinstance(data, dict):
        raise Invalid("invalid", "data is not an object. Give one with the keys that are asked.")
    return data


def _redacted(value: Any, redact: Redactor) -> Any:
    match value:
        case str():
            return redact(value)
        case list():
            return [_redacted(each, redact) for each in value]
        case dict():
            return {redact(key): _redacted(each, redact) for key, each in value.items()}
    return value


readers.register("step", read)
