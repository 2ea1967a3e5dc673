"""GitHub's OpenAPI description, as a judge of requests and replies.

It is stricter than the description in one way: a field that the description does not name is a
mismatch, so that neither the adapter nor the stand-in can invent one.
"""

import json
import re
from functools import cache
from urllib.parse import unquote

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from tests.support.packages import npm_file

DOTCOM, ENTERPRISE = "api.github.com", "ghes-3.17"
# Any call can meet these, and the description lists them only here and there.
_ANYWHERE = (401, 403, 404, 429)
_BLANKS = {"integer": 0, "number": 0, "boolean": False, "array": [], "string": ""}


@cache
def load(name):
    path = npm_file("@octokit/openapi", "24.0.0", f"generated/{name}.json")
    return Spec(json.loads(path.read_bytes()))


class Spec:
    def __init__(self, document):
        self.document = document
        # The description has an installation's account be a user and an enterprise at once.
        account = self._named("installation")["properties"]["account"]
        account["anyOf"] = account.pop("allOf")
        self._converted, self._valid = {}, set()
        self._paths = [
            (re.compile(re.sub(r"\{[^}]+\}", "([^/]+)", template)), template)
            for template in sorted(document["paths"], key=lambda each: each.count("{"))
        ]
        self.operation = cache(self._operation)

    def _operation(self, method, path):
        """The operation and its path's parameters, or None."""
        for pattern, template in self._paths:
            match = pattern.fullmatch(path)
            if match and (found := self.document["paths"][template].get(method.lower())):
                names = re.findall(r"\{([^}]+)\}", template)
                return found, dict(zip(names, map(unquote, match.groups()), strict=True))
        return None

    def judge_request(self, method, path, query, body):
        if not (found := self.operation(method, path)):
            yield "there is no such operation"
            return
        operation, in_path = found
        known = {each["name"]: each for each in map(self._follow, operation.get("parameters", []))}
        for name, text in (in_path | query).items():
            if name not in known:
                yield f"there is no parameter {name}"
                continue
            is_number = self._follow(known[name]["schema"]).get("type") == "integer"
            value = int(text) if is_number and text.isdigit() else text
            yield from self._mismatches(known[name]["schema"], value)
        wanted = operation.get("requestBody", {})
        if body is not None and wanted:
            yield from self._mismatches(wanted["content"]["application/json"]["schema"], body)
        elif body is not None or wanted.get("required"):
            yield "a body is missing, or is not wanted"

    def judge_reply(self, method, path, status, body):
        described = self.operation(method, path)[0]["responses"].get(str(status))
        if described is None and status not in _ANYWHERE:
            yield f"{status} is not one of its statuses"
        elif content := self._follow(described or {}).get("content"):
            yield from self._mismatches(content["application/json"]["schema"], body)
        elif status >= 400:
            yield from self._mismatches(self._named("basic-error"), body)

    def make(self, name, /, **values):
        """The named object, with a blank in each required field that `values` leaves out."""
        return self._fill(self._named(name), values)

    def _named(self, name):
        return self.document["components"]["schemas"][name]

    def _fill(self, schema, given):
        schema = self._follow(schema)
        fields = schema.get("properties", {})
        filled = {name: self._blank(fields[name]) for name in schema.get("required", [])}
        for name, value in given.items():
            is_partial = isinstance(value, dict) and name in fields
            filled[name] = self._fill(fields[name], value) if is_partial else value
        return filled

    def _blank(self, schema):
        schema = self._follow(schema)
        if schema.get("nullable"):
            return None
        if options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return self._blank(options[0])
        if "enum" in schema:
            return schema["enum"][0]
        return _BLANKS[schema["type"]] if schema.get("type") in _BLANKS else self._fill(schema, {})

    def _follow(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.document["components"][kind][name]
        return node

    def _mismatches(self, schema, value):
        schema = self._follow(schema)
        if schema.get("type") == "array" and isinstance(value, list):
            for item in value:  # One by one, since most of a list has been judged before.
                yield from self._mismatches(schema["items"], item)
            return
        if (seen := (id(schema), hash(json.dumps(value)))) in self._valid:
            return
        if error := best_match(Draft4Validator(self._convert(schema)).iter_errors(value)):
            yield f"{error.json_path}: {error.message[-300:]}"
        else:
            self._valid.add(seen)

    def _convert(self, schema):
        """OpenAPI 3.0 as JSON Schema, with references resolved and objects closed."""
        schema = self._follow(schema)
        if id(schema) in self._converted:
            return self._converted[id(schema)]
        kept = ("type", "enum", "required", "minimum", "maximum", "maxLength", "minItems")
        result = {key: schema[key] for key in kept if key in schema}
        if "items" in schema:
            result["items"] = self._convert(schema["items"])
        if fields := schema.get("properties"):
            result["properties"] = {name: self._convert(each) for name, each in fields.items()}
            result["additionalProperties"] = bool(schema.get("additionalProperties"))
        if options := schema.get("oneOf") or schema.get("anyOf"):
            result["anyOf"] = [self._convert(each) for each in options]
        for part in map(self._convert, schema.get("allOf", [])):
            fields = result.get("properties", {}) | part.get("properties", {})
            required = [*result.get("required", []), *part.get("required", [])]
            result |= part | {"properties": fields, "required": required}
        if schema.get("nullable"):
            result = {"anyOf": [{"type": "null"}, result]}
        self._converted[id(schema)] = result
        return result
