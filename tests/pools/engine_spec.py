"""Docker's published description of its Engine API, from Debian's `docker-doc`."""

import re
from functools import cache

from jsonschema import Draft4Validator
from ruamel.yaml import YAML

from tests.support.packages import debian_file

VERSION = "1.41"


def _closed(schema, definitions):
    """With references and `allOf` spelled out, and no room for a field that is not described."""
    if "$ref" in schema:
        return _closed(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "allOf" in schema:
        parts = [_closed(part, definitions)["properties"] for part in schema["allOf"]]
        properties = {name: field for part in parts for name, field in part.items()}
        return {"type": "object", "properties": properties, "additionalProperties": False}
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = _closed(schema["items"], definitions)
    if isinstance(values := schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _closed(values, definitions)
    if fields := schema.get("properties"):
        schema["properties"] = {name: _closed(fields[name], definitions) for name in fields}
        schema.setdefault("additionalProperties", False)
    return schema


@cache
def _spec():
    text = debian_file("docker-doc", f"usr/share/doc/docker-doc/api/v{VERSION}.yaml.gz")
    return YAML(typ="safe").load(text)


def _operation(call):
    for template, operations in _spec()["paths"].items():
        name = ".+" if template.startswith("/images/") else "[^/]+"
        is_its_path = re.fullmatch(re.sub(r"\{\w+\}", name, template), call.path)
        if is_its_path and call.method.lower() in operations:
            return operations[call.method.lower()]
    return None


def _errors(value, schema):
    validator = Draft4Validator(_closed(schema, _spec()["definitions"]))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(value)]


def faults_of_request(call):
    if (operation := _operation(call)) is None:
        return ["There is no such operation."]
    parameters = operation.get("parameters", [])
    query = {each["name"]: each for each in parameters if each["in"] == "query"}
    faults = [f"{name} is no parameter." for name in call.query.keys() - query.keys()]
    for name, parameter in query.items():
        pattern = "^(true|false)$" if parameter["type"] == "boolean" else parameter.get("pattern")
        if name not in call.query:
            faults += [f"{name} is missing."] * parameter.get("required", False)
        elif not re.search(pattern or "", call.query[name]):
            faults.append(f"{name} cannot be {call.query[name]}.")
    bodies = [each["schema"] for each in parameters if each["in"] == "body"]
    if call.content:
        kind = call.headers.get("content-type")
        if not bodies or kind not in operation.get("consumes", _spec()["consumes"]):
            faults.append(f"It takes no {kind}.")
        elif kind == "application/json":
            faults += _errors(call.json, bodies[0])
    return faults


def faults_of_reply(call, reply):
    """So that the stand-in says nothing that an engine would not."""
    described = _operation(call)["responses"].get(reply.status)
    if described is None:
        return [f"It never answers {reply.status}."]
    has_json = isinstance(reply.body, dict) and "schema" in described
    return _errors(reply.body, described["schema"]) if has_json else []
