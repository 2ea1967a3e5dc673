"""Every route that the platform serves, read from its own tables."""

import inspect
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product

from django.urls import URLResolver, get_resolver

from apps.doors.a2a.address import Address
from apps.runner.protocol import AGENT_ROUTES
from rensei import asgi
from tests.access import table
from tests.access.askers import Who
from tests.access.rules import Rule
from tests.access.stock import name_of
from tests.access.trials import Trial

API_ROOT = "/api/v1/"
LINES = {
    **table.PUBLIC,
    **table.PAGES,
    **table.PROGRAMS,
    **{line.replace(" ", f" {API_ROOT}", 1): rule for line, rule in table.API.items()},
}
_AGENT_CARD = "/.well-known/agent-card.json"
_OF_EVERY_MODEL_ADMIN = re.compile(r"\w+_(changelist|add|change|delete|history)|None")
_METHODS = ("get", "post", "put", "patch", "delete")


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    row: str = ""
    """For the API: the name of the row that `<pk>` stands for, or that its list shows."""

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def lines(self):
        """Its own, or for a read, the last one with a `*` that fits."""
        own = [line for line in LINES if line.split(" (")[0] == str(self)]
        fitting = [line for line in LINES if line.endswith("*") and fnmatchcase(str(self), line)]
        return own or (fitting[-1:] if self.method == "GET" else [])

    @property
    def advice(self):
        line = str(self).replace(API_ROOT, "")
        part = "API" if self.path.startswith(API_ROOT) else "PAGES, PUBLIC or PROGRAMS"
        return f'{part} in tests/access/table.py:\n    "{line}": needs(LEAST_ROLE, **valid_body),'

    def trials(self):
        rules = {line: LINES[line] for line in self.lines}
        if self.method == "GET" and not rules:
            rules = {"": Rule(Who.ORG_ADMIN if self.path.startswith("/admin/") else Who.VIEWER)}
        for line, rule in rules.items():
            case = "".join(line.partition(" (")[1:])
            yield f"{self}{case}", self._trial(rule)

    def _trial(self, rule):
        def argument(found):
            usual = self.row if found[1] == "pk" else found[1].removesuffix("_id")
            return str(rule.arguments.get(found[1], f"${{{usual}}}"))

        is_api = self.path.startswith(API_ROOT)
        is_list = self.row and self.method == "GET" and self.path.count("/") == 4
        return Trial(
            self.method,
            re.sub(r"<(\w+)>", argument, self.path),
            rule.but(as_json=True) if is_api else rule,
            lists=f"${self.row}" if is_list else "",
        )


def patterns_in(patterns, prefix="/"):
    for each in patterns:
        part = re.sub(r"\(\?P(<\w+>)[^)]*\)", r"\1", str(each.pattern)).strip("^$")
        path = prefix + re.sub(r"<\w+:", "<", part)
        if isinstance(each, URLResolver):
            yield from patterns_in(each.url_patterns, path)
        else:
            yield path, each


def _methods_of(view):
    """A function says which it takes with a decorator, or else by looking for a POST."""
    if actions := getattr(view, "actions", None):
        return [each for each in _METHODS if each in actions and each in view.cls.http_method_names]
    if kind := getattr(view, "view_class", None):
        taken = set(kind.http_method_names) - {"put"}  # A form's is the same as its POST.
        return [each for each in _METHODS if hasattr(kind, each) and each in taken]
    while hasattr(view, "__wrapped__"):
        if inspect.isfunction(view):
            required = inspect.getclosurevars(view).nonlocals.get("request_method_list")
            if required:
                return [each for each in _METHODS if each.upper() in required]
        view = view.__wrapped__
    return ["get", "post"] if "POST" in inspect.getsource(view) else ["get"]


def _row_of(view):
    serializer = getattr(getattr(view, "cls", None), "serializer_class", None)
    model = getattr(getattr(serializer, "Meta", None), "model", None)
    return name_of(model) if model else ""


def _of_django():
    declared = [line.split(" (")[0].split(" ") for line in LINES]
    first_at = dict(reversed(list(patterns_in(get_resolver().url_patterns))))
    for path, pattern in reversed(first_at.items()):
        view = pattern.callback
        is_generated = hasattr(view, "model_admin") or "<object_id>" in path
        if is_generated and _OF_EVERY_MODEL_ADMIN.fullmatch(str(pattern.name)):
            continue  # See test_admin.py.
        methods = {each.upper() for each in _methods_of(view)}
        if not hasattr(view, "cls"):
            methods |= {method for method, at in declared if at == path}
        yield from (Route(method, path, _row_of(view)) for method in sorted(methods))


def _of_a2a():
    agents = ["/a2a", "/a2a/cards/<card>", "/a2a/agents/<handle>"]
    assert list(Address.__annotations__) == ["card", "handle", "is_inside", "is_agent_card"]
    for door, agent in product(["", AGENT_ROUTES], ["", *agents]):
        yield Route("GET", f"{door}{agent}{_AGENT_CARD}")
        if agent:
            yield Route("POST", f"{door}{agent}")


def _posted(paths):
    return [Route("POST", path) for path in paths]


BEFORE_DJANGO = {
    "gateway.application": _posted([f"{asgi.gateway.ROUTE}/chat/completions"]),
    "doors.application": _posted(asgi.doors.ROUTES),
    "a2a_doors.application": list(_of_a2a()),
    "coordinators.ROUTES[path]": _posted(asgi.coordinators.ROUTES),
    "daemons.ROUTES[path]": _posted(asgi.daemons.ROUTES),
    "terminals.application": _posted(asgi.terminals.ROUTES),
    "sessions.rulings": _posted(asgi.calls.RULING_ROUTES),
    "sessions.application": _posted(asgi.calls.ROUTES),
}
"""By what `rensei.asgi` hands them to."""

_ALL = [*_of_django(), *(route for routes in BEFORE_DJANGO.values() for route in routes)]
ROUTES = list({str(route): route for route in _ALL}.values())
