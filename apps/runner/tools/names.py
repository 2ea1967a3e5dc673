"""The tools that go by two names. Wherever tools are compared, either stands for the other."""

from collections.abc import Iterable

SHORT_NAMES = {
    "read_file": "read",
    "grep_search": "search",
    "glob_files": "search",
    "edit_file": "edit",
    "write_file": "write",
    "run_command": "run",
}


def short_name(tool: str) -> str:
    """What a policy sees as `context.tool`."""
    return SHORT_NAMES.get(tool, tool)


def with_equivalents(tools: Iterable[str]) -> list[str]:
    held = set(map(short_name, tools))
    return sorted(held | {name for name, short in SHORT_NAMES.items() if short in held})
