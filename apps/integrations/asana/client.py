from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from apps.integrations.asana.shapes import paths_of
from apps.integrations.http import Client, Rejected, Shape, field_in

_PAGE_SIZE = 100


class AsanaClient(Client):
    title = "Asana"

    def complaint(self, response: httpx.Response) -> str:
        with suppress(ValueError, LookupError, TypeError):
            return " ".join(error["message"] for error in response.json()["errors"])
        return response.text

    def is_missing(self, refusal: Rejected) -> bool:
        """A proxy's 404 is not Asana's. What we may not see is a 403, and so an error."""
        return super().is_missing(refusal) and bool(field_in(refusal.response, "errors"))

    def one(self, shape: type[Shape], path: str, /, **query: Any) -> Shape:
        reply = self.get(path, opt_fields=",".join(paths_of(shape)), **query)
        return self.parse(shape, reply["data"])

    def each(self, shape: type[Shape], path: str, /, **query: Any) -> Iterator[Shape]:
        query |= {"opt_fields": ",".join(paths_of(shape)), "limit": _PAGE_SIZE}
        for page in self.pages(path, "offset", _offset_after, **query):
            yield from (self.parse(shape, item) for item in page["data"])


def _offset_after(page: dict[str, Any]) -> str | None:
    return (page.get("next_page") or {}).get("offset")
