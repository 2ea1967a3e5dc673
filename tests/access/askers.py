"""Everyone who may try a route."""

from enum import Enum, auto


class Who(Enum):
    # People, from the least to the most trusted.
    ANYONE = auto()  # Not signed in.
    STRANGER = auto()  # The owner of another org.
    ANY_MEMBER = auto()  # Of the org, with no role in the project. They own another.
    VIEWER = auto()
    MEMBER = auto()
    PROJECT_ADMIN = auto()
    PROJECT_OWNER = auto()
    ORG_ADMIN = auto()
    ORG_OWNER = auto()
    OPERATOR = auto()
    NO_ONE = auto()

    # The project's own programs.
    RUNNER = auto()
    AGENT = auto()
    SPAWN_KEY = auto()
    SIGNER = auto()  # Of a webhook.
    AGENT_WITHOUT_TOOLS = auto()

    # Those of another project in the org, and of another org.
    NEIGHBOURS_AGENT = auto()
    NEIGHBOURS_KEY = auto()
    STRANGERS_AGENT = auto()
    STRANGERS_KEY = auto()

    def __repr__(self):
        return self.name


PEOPLE = [who for who in Who if who.value < Who.NO_ONE.value]
PROGRAMS = [Who.RUNNER, Who.AGENT, Who.SPAWN_KEY]
OUTSIDE_THE_ORG = {Who.ANYONE, Who.STRANGER, Who.STRANGERS_AGENT, Who.STRANGERS_KEY}
OUTSIDE_THE_PROJECT = {*OUTSIDE_THE_ORG, Who.ANY_MEMBER, Who.NEIGHBOURS_AGENT, Who.NEIGHBOURS_KEY}
_OTHERS_OF_ITS_KIND = {
    Who.AGENT: [Who.STRANGERS_AGENT, Who.NEIGHBOURS_AGENT],
    Who.SPAWN_KEY: [Who.STRANGERS_KEY, Who.NEIGHBOURS_KEY],
}


def less_than(least):
    """No person may use a program's route, and no program a person's or another kind's."""
    if least is Who.ANYONE:
        return []
    people = [who for who in PEOPLE if who.value < least.value]
    programs = [who for who in PROGRAMS if who is not least]
    return [*people, *programs, *_OTHERS_OF_ITS_KIND.get(least, [])]


def has_its_own(who, least):
    """Whether the same route serves them elsewhere: in their own org, or their own project."""
    is_for_people = least in PEOPLE
    return who in _OTHERS_OF_ITS_KIND.get(least, []) or (who is Who.STRANGER and is_for_people)
