"""Rules for tests, and the calls that they put to a person."""

from tests.support.waiting import eventually


def on_program(program, annotations="", effect="forbid"):
    condition = f'when {{ resource.program == "{program}" }};'
    return f"{annotations} {effect} (principal, action, resource is Command) {condition}\n"


def next_ask(team):
    [ask] = eventually(lambda: team.get("asks", open=True)["results"])
    return ask


def answer(team, ask, word, **body):
    return team.post(f"asks/{ask['id']}/{word}", **body)
