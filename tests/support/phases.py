"""Scripts for the five phases, and a way round them where they are not the subject."""

_BASIC_TOOLS = ["read", "search", "edit", "write", "run"]


def without_phases(team):
    """The org's own `implementer` and `coordinator`: the shipped prompts, with the basic tools."""
    for card in team.all("cards"):
        if card["name"] in ("implementer", "coordinator") and not card["org"]:
            kept = {name: card[name] for name in ("name", "work_type", "system_prompt")}
            team.post("cards", tools=[*_BASIC_TOOLS, *card["tools"]], **kept)


def plan(*outputs):
    """The arguments of `submit_plan`."""
    steps = [("Read it.", []), ("Change it.", list(outputs)), ("Test it.", [])]
    return {
        "steps": [
            {"description": description, "inputs": ["README.md"], "outputs": written}
            for description, written in steps
        ]
    }
