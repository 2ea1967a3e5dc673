from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from apps.integrations.asana.replies import Shape
from apps.integrations.http import Client, Rejected

S = TypeVar("S", bound=Shape)
PAGE_SIZE = 100


class AsanaClient(Client):
    title = "Asana"

    def complaint(self, response: httpx.Response) -> str:
        with suppress(ValueError, LookupError, TypeError):
            return " ".join(error["message"] for error in response.json()["errors"])
        return response.text

    def one(self, shape: type[S], path: str, /) -> S:
        return shape.model_validate(self.get(path, opt_fields=",".join(shape.paths()))["data"])

    def find(self, shape: type[S], path: str, /) -> S | None:
        """None if it does not exist. What we may not see is a 403, and so an error."""
        try:
            return self.one(shape, path)
        except Rejected as refusal:
            if refusal.response.status_code == 404:
                return None
            raise

    def every(self, shape: type[S], path: str, /, **query: Any) -> Iterator[S]:
        query |= {"opt_fields": ",".join(shape.paths()), "limit": PAGE_SIZE}
        for _ in self.page_numbers():
            page = self.get(path, **query)
            yield from map(shape.model_validate, page["data"])
            if not page.get("next_page"):
                return
            query["offset"] = page["next_page"]["offset"]
