"""The files that make each program a coordinator. None of them holds a key."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from string import Template

from apps.core.errors import Problem
from rensei.coordinators import codex_config

_TEMPLATES = Path(__file__).with_name("templates")
_SIGNATURE = b"rensei coordinator setup"


class Program(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    PI = "pi"


@dataclass(frozen=True)
class File:
    path: Path
    text: str

    def content(self) -> bytes:
        if self.path.exists():
            _require_ours(self.path, signed_in=self.path)
        return self.text.encode()

    def write(self, content: bytes) -> None:
        """Whole or not at all. A link stays a link, and a file keeps its mode."""
        path = self.path.resolve()
        if content == _read(path):
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                (draft := Path(folder, path.name)).write_bytes(content)
                if path.exists():
                    shutil.copymode(path, draft)
                draft.replace(path)
        except OSError as error:
            advice = "To write it yourself, see --print."
            raise Problem(
                "unwritable", f"Cannot write {path} ({error.strerror}). {advice}"
            ) from None


class _InOurFolder(File):
    def content(self) -> bytes:
        return self.text.encode()


class _CodexTable(File):
    def content(self) -> bytes:
        return codex_config.with_table(self.path, _read(self.path), self.text)


def files_for(program: Program, *, connection: Path, subagent: bool) -> list[File]:
    """Claude Code and Pi load a folder that is put in the right place, with no setting."""
    values = _values(connection)
    if program == Program.CLAUDE:
        folder = _folder("CLAUDE_CONFIG_DIR", "~/.claude") / "skills/rensei"
        return _pack(program, folder, ".claude-plugin/plugin.json", values)
    if program == Program.PI:
        folder = _folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "extensions/rensei"
        return _pack(program, folder, "package.json", values)
    folder = _folder("CODEX_HOME", "~/.codex")
    table = _CodexTable(folder / "config.toml", _filled(_TEMPLATES / "codex/config.toml", values))
    agent = File(folder / "agents/rensei.toml", _filled(_TEMPLATES / "codex/agent.toml", values))
    return [table, agent] if subagent else [table]


def _values(connection: Path) -> dict[str, str]:
    """What is spelled as JSON here is also JavaScript and TOML."""
    run = ["-I", "-m", "rensei.coordinators"]
    values: dict[str, object] = {"python": sys.executable}
    for role in ("tools", "channel", "monitor", "stop"):
        values[f"{role}_arguments"] = arguments = [*run, role, str(connection)]
        values[f"{role}_command"] = shlex.join([sys.executable, *arguments])
    advice = {path.stem: path.read_text().strip() for path in _TEMPLATES.glob("advice/*.md")}
    return advice | {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()


def _pack(program: Program, folder: Path, manifest: str, values: dict[str, str]) -> list[File]:
    """The manifest comes first, so that a set-up that was cut short can be run again."""
    if any(path.is_file() for path in folder.rglob("*")):
        _require_ours(folder, signed_in=folder / manifest)
    source = _TEMPLATES / program
    names = [str(path.relative_to(source)) for path in sorted(source.rglob("*")) if path.is_file()]
    return [
        _InOurFolder(folder / name, _filled(source / name, values))
        for name in dict.fromkeys([manifest, *names])
    ]


def _require_ours(path: Path, *, signed_in: Path) -> None:
    if _SIGNATURE not in _read(signed_in):
        advice = "Move it away, and run this again."
        raise Problem("name_taken", f"{path} is there, and is not Rensei's. {advice}")


def _filled(template: Path, values: dict[str, str]) -> str:
    return Template(template.read_text()).substitute(values)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise Problem("unreadable", f"Cannot read {path} ({error.strerror}). Check it.") from None
