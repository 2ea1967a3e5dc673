"""A tool's arguments, as a model is shown them."""

from typing import Any


def plain_schema(schema: dict[str, Any]) -> None:
    """Titles repeat the names in every model call. Gemini refuses a format such as `uuid`."""
    for part in (schema, *schema["properties"].values()):
        for choice in (part, *part.get("anyOf", ())):
            choice.pop("title", None)
            choice.pop("format", None)
