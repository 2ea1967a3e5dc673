"""Which files are tests, and which decide what tests run and how they are judged."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import Any

_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|e2e|testdata|__snapshots__|__mocks__)/"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+)$|[._-](?:test|spec|cy)\.\w+$|[a-z]Tests?\.\w+$"
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc"
    r"|(?:site|user)customize\.py|(?:pytest|unittest)\.py"
    r"|(?:jest|vitest|vite|playwright|cypress|karma|ava)\.(?:[\w-]+\.)*"
    r"(?:config|conf|setup|workspace)(?:\.\w+)+|setupTests\.\w+|\.(?:mocharc|nycrc|rspec)[\w.]*"
    r"|phpunit\.xml(?:\.dist)?|nextest\.toml|\.cargo/config(?:\.toml)?|go\.work"
    r"|(?:GNUm|[Mm])akefile|[^/]+\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|Rakefile|Jenkinsfile"
    r"|\.(?:gitlab-ci|travis|drone)\.yml|(?:azure|bitbucket)-pipelines\.yml)$"
    r"|^\.(?:github/(?:workflows|actions)|gitlab/ci|circleci|buildkite)/"
)
_SCRIPTS = ("", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ini", ".cfg")
_SHELL_SCRIPTS = (".sh", ".bash")
_PYPROJECT = [
    *(f"tool.{tool}" for tool in ("pytest", "tox", "nox", "coverage", "poe")),
    *("tool.hatch.envs", "tool.pdm.scripts", "project.entry-points.pytest11"),
]
_CARGO = ["test", "lib.test", "lib.doctest", "package.autotests", "profile.test"]
_CARGO += ["workspace.members", "workspace.default-members", "workspace.exclude"]
_PACKAGE = ["jest", "vitest", "mocha", "ava", "nyc", "c8"]

Words = frozenset[str]


def words_in(commands: Iterable[str]) -> Words:
    """Whatever in them could be the name of a script, as `./bin/check` gives `bin/check`."""
    pieces = (
        piece
        for command in commands
        for pattern in (r"""[^\s;&|()<>='"`]+""", r"'([^']+)'", r'"([^"]+)"')
        for piece in re.findall(pattern, command)
    )
    return frozenset(re.sub(r"^(?:\.\.?/|\$\{?PWD\}?/)+", "", piece) for piece in pieces)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_configuration(path: str, words: Words, *, is_executable: bool) -> bool:
    """A command may change its folder first, so the end of a path is enough to name a script."""
    if _SETTINGS.search(path):
        return True
    file = PurePosixPath(path)
    if not any("/".join(file.parts[start:]) in words for start in range(len(file.parts))):
        return False
    if is_executable or file.suffix in _SHELL_SCRIPTS:
        return True
    return file.suffix in _SCRIPTS and not is_test(file.name)


def has_test_parts(path: str) -> bool:
    return PurePosixPath(path).name in _READERS


def differ_in_test_parts(path: str, before: str, after: str, words: Words) -> bool:
    """If either cannot be read, they may."""
    read = _READERS[PurePosixPath(path).name]
    try:
        return read(before, words) != read(after, words)
    except (ValueError, AttributeError, TypeError, RecursionError, configparser.Error):
        return True


def _at(document: Any, path: str) -> Any:
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _toml(paths: list[str]) -> Callable[[str, Words], object]:
    def read(text: str, words: Words) -> object:
        document = tomllib.loads(text)
        return [_at(document, path) for path in paths]

    return read


def _setup_cfg(text: str, words: Words) -> object:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    ours = (name for name in parser.sections() if re.search("test|tox|coverage|aliases", name))
    return {name: dict(parser[name]) for name in ours}


def _package_json(text: str, words: Words) -> object:
    """The scripts that are for tests or that a command names, and those which they name."""
    package = json.loads(text or "{}")
    scripts = package.get("scripts", {})
    named = {name for name in scripts if "test" in name or name in words}
    named |= words_in(scripts[name] for name in named)
    ours = {k: v for k, v in scripts.items() if k in named or re.sub("^(pre|post)", "", k) in named}
    return [ours, *map(package.get, _PACKAGE)]


_READERS: dict[str, Callable[[str, Words], object]] = {
    "pyproject.toml": _toml(_PYPROJECT),
    "Cargo.toml": _toml(_CARGO),
    "setup.cfg": _setup_cfg,
    "package.json": _package_json,
}
