"""What a line of the table says."""

from dataclasses import dataclass, field, replace

from tests.access.askers import Who


@dataclass(frozen=True)
class Rule:
    least: Who
    body: dict = field(default_factory=dict)
    """A valid one. `$project` is the id of the stocked project, and so for any model."""
    arguments: dict = field(default_factory=dict)
    """For those parts of the path that are not the id of the model that they name."""
    query: str = ""
    refused_as: int = 0
    """The status of a refusal, where that is not 401, 403 or 404."""
    answered_as: int = 0
    """The status of the answer to `least`, where that is an error."""
    notes_in: str = ""
    """A table in which a refusal is noted, and which may therefore change."""
    as_json: bool = False
    """Pages take forms, unless this is set."""

    def at(self, **arguments):
        return replace(self, arguments=arguments)

    def but(self, **fields):
        return replace(self, **fields)


def needs(least, /, **body):
    return Rule(least, body)
