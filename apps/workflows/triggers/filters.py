from collections.abc import Mapping
from typing import Any

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.workflows.language import expressions
from apps.workflows.language.grammar import Webhook
from apps.workflows.language.graph import Start


def passes_filter(start: Start, given: Mapping[str, Any]) -> bool:
    """Raises `Invalid` if the data is not as the trigger declares it, or the filter cannot say."""
    names = {"trigger": {"id": start.id, "data": start.data_from(given)}}
    written = start.config.filter if isinstance(start.config, Webhook) else True
    if not isinstance(verdict := expressions.render(written, names), bool):
        message = f"The filter of {start.id} gives {one_line(repr(verdict), 60)}."
        raise Invalid("bad_expression", f"{message} Make it give true or false.")
    return verdict
