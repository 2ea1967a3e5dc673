"""Nothing can be added to the platform and left out of the table."""

import inspect
import re

from pydantic import TypeAdapter

from apps.console.sockets import messages, routing
from apps.core.agent_tools import agent_tools
from apps.orgs.adminsite import RecordAdmin, site
from rensei import asgi
from tests.access import table
from tests.access.routes import BEFORE_DJANGO, LINES, ROUTES, patterns_in

IN_THE_TABLE = "in tests/access/table.py"


def test_every_write_has_a_line():
    missing = [route.advice for route in ROUTES if route.method != "GET" and not route.lines]

    assert not missing, "Add to " + "\nand to ".join(missing)


def test_every_line_has_a_route():
    stale = set(LINES) - {line for route in ROUTES for line in route.lines}

    assert not stale, f"Remove {sorted(stale)} {IN_THE_TABLE}."


def test_all_that_is_served_before_django_is_known():
    served = set(re.findall(r"serve = (\S+)", inspect.getsource(asgi)))

    assert served - {"_django"} == set(BEFORE_DJANGO), "List its routes in tests/access/routes.py."


def test_every_socket_and_every_kind_of_message_has_a_line():
    paths = {path for path, _ in patterns_in(routing._ROUTES)} - {"/"}
    kinds = TypeAdapter(messages.Message).json_schema()["discriminator"]["mapping"]

    assert paths == set(table.SOCKETS), f'Add "PATH": LEAST_ROLE to SOCKETS {IN_THE_TABLE}.'
    assert set(kinds) == set(table.SOCKET_MESSAGES), f"Add it to SOCKET_MESSAGES {IN_THE_TABLE}."


def test_every_agent_tool_has_a_line():
    missing = [f'"{tool}": {{valid arguments}},' for tool in agent_tools if tool not in table.TOOLS]

    assert not missing, "\n".join([f"Add to TOOLS {IN_THE_TABLE}:", *missing])


def test_every_admin_that_writes_has_a_line_and_so_has_each_action():
    missing = []
    for model, admin in site._registry.items():
        line = table.ADMINS.get(label := model._meta.label, {})
        if not (line or isinstance(admin, RecordAdmin)):
            missing.append(f'"{label}": {{"add": ROLE, "change": ROLE, "delete": ROLE}},')
        actions = {getattr(each, "__name__", each) for each in admin.actions or []}
        missing += [f'"{label}": {{"{action}": ROLE}},' for action in actions - set(line)]

    assert not missing, "\n".join([f"Add to ADMINS {IN_THE_TABLE}:", *missing])
