"""Getting a service's credential. Never from a flag's value, which the shell's history keeps."""

import os
import sys
from pathlib import Path

import typer

from rensei.cli import terminal
from rensei.cli.connect_lines import Fields
from rensei.cli.terminal import WrongCall

_MAX_PART_CHARACTERS = 64 * 1024
_MANY_LINES = "private_key"


def from_variables(service: Fields) -> dict[str, str]:
    found = {part["name"]: os.environ.get(part["variable"], "") for part in service["credential"]}
    return {name: value for name, value in found.items() if value.strip()}


def from_files(files: dict[str, str]) -> dict[str, str]:
    return {name: _read(name, file) for name, file in files.items()}


def _read(name: str, file: str) -> str:
    # The message leaves `file` out, since that may be the secret itself.
    if file != "-" and not os.path.exists(file := os.path.expanduser(file)):
        raise WrongCall(f"There is no such file for the {name}. Give a file's path, not the value.")
    if not (text := terminal.read_text(Path(file), limit=_MAX_PART_CHARACTERS)).strip():
        raise WrongCall(f"{file} is empty. Put the {name} in it.")
    return text


def from_prompts(service: Fields) -> dict[str, str]:
    if not sys.stdin.isatty():
        variables = ", ".join(part["variable"] for part in service["credential"])
        raise WrongCall(f"Give the credential in variables ({variables}), or with --read.")
    terminal.say("Press Enter to leave out what does not apply.")
    answers = {part["name"]: _ask(part) for part in service["credential"]}
    return {name: value for name, value in answers.items() if value}


def _ask(part: Fields) -> str:
    """A key is asked for by its file: pasted, its later lines would answer the next prompts."""
    name, is_file = part["name"], part["name"] == _MANY_LINES
    question = f"{part['help']}\n{name}{' (the path of the file)' if is_file else ''}"
    while True:
        hidden = part["secret"] and not is_file
        answer = typer.prompt(question, default="", show_default=False, hide_input=hidden, err=True)
        try:
            return _read(name, answer.strip()) if is_file and answer.strip() else answer
        except WrongCall as mistake:
            terminal.say(mistake.message)
