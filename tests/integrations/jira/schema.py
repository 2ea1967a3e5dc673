"""Atlassian's own JSON Schema for ADF."""

import json
from functools import cache

from jsonschema import Draft4Validator

from tests.support.packages import npm_file


@cache
def _validator():
    path = npm_file("@atlaskit/adf-schema", "57.7.22", "json-schema/v1/full.json")
    return Draft4Validator(json.loads(path.read_text()))


def is_adf(document):
    return _validator().is_valid(document)
