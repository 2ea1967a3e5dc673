"""Every operation that the API's router serves."""

import re
from dataclasses import dataclass

from rensei.urls import api


@dataclass(frozen=True)
class Route:
    resource: str
    action: str
    method: str
    pattern: str

    @property
    def name(self):
        return f"{self.resource}.{self.action}"

    def path(self, row_id):
        return re.sub("<[^>]+>", "1", re.sub("<uuid:[^>]+>", str(row_id), self.pattern))


def api_routes():
    return [
        Route(url.callback.initkwargs["basename"], action, method.upper(), str(url.pattern))
        for url in api.urls
        for method, action in url.callback.actions.items()
        if method in url.callback.cls.http_method_names and method != "head"
    ]
