"""From YAML to a checked graph. None of this needs Django, so it also runs with no server."""
