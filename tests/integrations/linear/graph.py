"""Runs documents against Linear's published schema, over plain dictionaries."""

import math
import operator
from datetime import datetime
from functools import cache

import graphql
from graphql import get_named_type, is_non_null_type, is_object_type
from graphql.language import Visitor, visit
from graphql.utilities import TypeInfo, TypeInfoVisitor

from tests.support.data import shared_file

MAX_COMPLEXITY = 10_000
PAGE = 50
_COMPARATORS = {
    "eq": operator.eq,
    "gte": operator.ge,
    "in": lambda value, given: value in given,
    "nin": lambda value, given: value not in given,
    "eqIgnoreCase": lambda value, given: value.lower() == given.lower(),
    "containsIgnoreCase": lambda value, given: given.lower() in value.lower(),
}


class Failure(graphql.GraphQLError):
    def __init__(self, message, detail="", kind="invalid input", code="INPUT_ERROR"):
        said = {"type": kind, "code": code, "userError": True, "userPresentableMessage": detail}
        super().__init__(message, extensions=said)


@cache
def schema():
    return graphql.build_schema(shared_file("linear-schema.graphql").read_text(), assume_valid=True)


@cache
def parsed(text):
    return graphql.parse(text)


@cache
def mistakes_in(text):
    """What Linear would refuse, and any field that it keeps for itself or means to remove."""
    mistakes = [error.message for error in graphql.validate(schema(), parsed(text))]
    types = TypeInfo(schema())

    class Fields(Visitor):
        def enter_field(self, node, *_):
            field = types.get_field_def()
            is_internal = field and "[internal]" in (field.description or "").lower()
            if is_internal or (field and field.deprecation_reason):
                mistakes.append(f"{node.name.value} is internal or deprecated")

    visit(parsed(text), TypeInfoVisitor(types, Fields()))
    if (points := complexity(text)) > MAX_COMPLEXITY:
        mistakes.append(f"Query too complex: {points}")
    return mistakes


def complexity(text):
    """A property is 0.1 point and an object 1, and a list multiplies by its page's size."""

    def tenths(node, size):
        if not node.selection_set:
            return 1
        sizes = [
            each for each in getattr(node, "arguments", ()) or () if each.name.value == "first"
        ]
        inner = int(sizes[0].value.value) if sizes else PAGE
        below = sum(tenths(each, inner) for each in node.selection_set.selections)
        if not isinstance(node, graphql.FieldNode) or _is_list(node):
            return below
        return (10 + below) * (size if node.name.value == "nodes" else 1)

    return math.ceil(tenths(parsed(text).definitions[0], 1) / 10)


def _is_list(node):
    fields = (each for each in node.selection_set.selections if isinstance(each, graphql.FieldNode))
    return any(each.name.value == "nodes" for each in fields)


def execute(text, variables, root):
    return graphql.execute_sync(
        schema(), parsed(text), root, variable_values=variables, field_resolver=_resolve
    )


def field_of(thing, name):
    """`teamId` is the id of `team`, and `labelIds` those of `labels`."""
    if name not in thing and name.endswith("Ids"):
        return [each["id"] for each in thing.get(f"{name[:-3]}s", ())]
    if name not in thing and name.endswith("Id"):
        return (thing.get(name[:-2]) or {}).get("id")
    return thing.get(name)


def _resolve(thing, info, **arguments):
    value = field_of(thing, info.field_name)
    if get_named_type(info.return_type).name.endswith("Connection"):
        return _page(value, **arguments)
    return value(**arguments) if callable(value) else _plain(value)


def _page(things, first=PAGE, after=None, **options):
    """Newest first, as Linear has it."""
    shown = [
        each
        for each in reversed(things)
        if options.get("includeArchived") or not each.get("archivedAt")
        if _matches(each, options.get("filter") or {})
    ]
    start = [each["id"] for each in shown].index(after) + 1 if after else 0
    nodes = shown[start : start + min(first, PAGE)]
    more = start + len(nodes) < len(shown)
    cursor = nodes[-1]["id"] if nodes else None
    return {"nodes": nodes, "pageInfo": {"hasNextPage": more, "endCursor": cursor}}


def _matches(value, conditions):
    return all(_meets(value, name, given) for name, given in conditions.items())


def _meets(value, name, given):
    if value is None:
        return False
    if name in ("and", "or"):
        return (all if name == "and" else any)(_matches(value, each) for each in given)
    if name == "some":
        return any(_matches(each, given) for each in value)
    if isinstance(value, dict):
        return _matches(field_of(value, name), given)
    given = datetime.fromisoformat(given) if isinstance(value, datetime) else given
    return _COMPARATORS[name](value, given)


def _plain(value):
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value


def as_payload(type_name, thing):
    """The fields that the schema gives a webhook's type. Linear leaves out those that are null."""
    payload = {}
    for name, field in schema().type_map[type_name].fields.items():
        value, kind = field_of(thing, name), get_named_type(field.type)
        if value is None:
            assert not is_non_null_type(field.type), f"{type_name}.{name} is required"
        elif not is_object_type(kind):
            payload[name] = _plain(value)
        elif isinstance(value, list):
            payload[name] = [as_payload(kind.name, each) for each in value]
        else:
            payload[name] = as_payload(kind.name, value)
    return payload
