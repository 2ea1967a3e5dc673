"""Reading a workflow file, within limits, and finding the line that a mistake is on."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from apps.core.errors import Invalid
from apps.core.text import one_line

DEFAULT_TEMPLATE = "ticket"
MAX_CHARACTERS = 200_000
MAX_NESTING = 20
MAX_VALUES = 20_000

Location = Sequence[str | int]


class BadWorkflow(Invalid):
    def __init__(self, mistake: str, *, line: int) -> None:
        super().__init__("bad_workflow", f"Line {line} of the workflow: {one_line(mistake, 400)}")
        self.line = line


def template(name: str) -> str:
    catalog = files("apps.workflows").joinpath("catalog").iterdir()
    templates = {file.name.removesuffix(".yaml"): file for file in catalog}
    if name not in templates:
        known = ", ".join(sorted(templates))
        raise Invalid("unknown_template", f"There is no template {name!r}. Use one of: {known}.")
    return templates[name].read_text("utf-8")


class Source:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise BadWorkflow(f"A workflow holds at most {MAX_CHARACTERS:,} characters.", line=1)
        text = text.removeprefix("\ufeff")
        try:
            _check_limits(text)
            self._tree = YAML().load(text)
            self.data = YAML(typ="safe", pure=True).load(text)
        except (YAMLError, ValueError, TypeError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error)
            line = mark.line + 1 if mark else 1
            raise BadWorkflow(f"This is not valid YAML: {problem}.", line=line) from None
        if not isinstance(self.data, dict):
            advice = "Start from `rensei workflow template ticket`."
            raise BadWorkflow(f"This is not a workflow definition. {advice}", line=1)

    def mistake(self, location: Location, mistake: str) -> BadWorkflow:
        """An error at `location`, or at as much of it as the file has."""
        holder: Any = self._tree
        line = 0
        for part in location:
            place = (getattr(getattr(holder, "lc", None), "data", None) or {}).get(part)
            if place is None:
                break
            line, holder = place[0], holder[part]
        return BadWorkflow(mistake, line=line + 1)


def _check_limits(text: str) -> None:
    """Before anything is built. An alias counts as all that it stands for."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor never ends.
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        line = event.start_mark.line + 1
        if len(opened) > MAX_NESTING:
            raise BadWorkflow(f"It is nested more than {MAX_NESTING} deep.", line=line)
        if values > MAX_VALUES:
            raise BadWorkflow(f"It holds more than {MAX_VALUES:,} values.", line=line)
