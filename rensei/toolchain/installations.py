"""From a program to the folders that it needs. A tool's credentials are never among them."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_IN_EVERY_SANDBOX = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/proc", "/dev"]
_TOO_BROAD = {Path(name) for name in ("/", "/etc", "/home", "/opt", "/run", "/tmp", "/var")}
# What lies beside an installation's `bin`. Not all of it: ~/.cargo also holds credentials.toml.
_BESIDE_BIN = """
    lib lib64 libexec include share conf ssl src pkg jmods release VERSION go.env node_modules
    shims versions version plugins pyenv.d rbenv.d installs tools registry git Cellar opt
""".split()  # noqa: SIM905
_UNDER_HOME = """
    .local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python
    .local/share/uv/tools .local/share/mise/installs .local/share/virtualenvs .tool-versions
    .cache/pypoetry/virtualenvs .cache/node/corepack .rustup .m2/repository go/pkg/mod
""".split()  # noqa: SIM905
_NAME_INSTALLATIONS = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "JAVA_HOME", "GOROOT"]
_NAME_FOLDERS = ["PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "GEM_HOME", "GEM_PATH"]
_NAME_FOLDERS += ["RUSTUP_HOME", "GOMODCACHE", "DOTNET_ROOT"]
# The first word of each simple command, and the script that it is given if it is an interpreter.
_PROGRAM = re.compile(
    r"""(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|exec|env|time)\s+)*("[^"]+"|'[^']+'|[^\s;&|()<>]+)"""
    r"""(?:\s+-\w+)*(?:[ \t]+("[^"]+"|'[^']+'|[^\s;&|()<>]+))?"""
)
_INTERPRETER = re.compile(r"(ba|z)?sh|python[\d.]*|node|ruby|perl")


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _folders_in(variable: str) -> list[Path]:
    return [Path(os.path.normpath(part)) for part in variable.split(":") if part.startswith("/")]


class Finder:
    def __init__(self, home: Path, repository: Path | None) -> None:
        self._home = home
        self._repository = repository
        self._found: set[Path] = set()
        self._seen: set[Path] = set()

    def for_shell(self, variables: Mapping[str, str], commands: Sequence[str]) -> set[Path]:
        search_path = variables.get("PATH", "")
        for folder in _folders_in(search_path):
            self._add_programs_in(folder)
        for name in _NAME_INSTALLATIONS:
            for folder in _folders_in(variables.get(name, "")):
                self._add_programs_in(folder / "bin")
        for name in _NAME_FOLDERS:
            for folder in _folders_in(variables.get(name, "")):
                self._add(folder)
        for name in _UNDER_HOME:
            self._add(self._home / name)
        for program in (
            each for command in commands for each in _programs_in(command, search_path)
        ):
            self._add_program(program)
        return self._found

    def _add(self, path: Path) -> None:
        is_there_anyway = any(map(path.is_relative_to, _IN_EVERY_SANDBOX))
        too_broad = path in _TOO_BROAD or self._home.is_relative_to(path)
        if os.path.exists(path) and not (is_there_anyway or too_broad):
            self._found.add(path)

    def _is_new(self, path: Path) -> bool:
        new = path not in self._seen
        self._seen.add(path)
        return new

    def _add_programs_in(self, folder: Path) -> None:
        if not (self._is_new(folder) and os.path.isdir(folder)):
            return
        self._add(folder)
        root, personal = folder.parent, (self._home, self._home / ".local", self._repository)
        if is_environment(root):
            self._add_environment(root)
        elif folder.name in ("bin", "shims") and root not in personal:
            for name in ("bin", *_BESIDE_BIN) if root not in _TOO_BROAD else ():
                self._add(root / name)
        if folder not in (Path("/usr/bin"), Path("/bin"), Path("/usr/sbin"), Path("/sbin")):
            with suppress(OSError):
                for entry in os.scandir(folder):
                    if entry.is_symlink():
                        self._add_program(Path(entry.path))

    def _add_environment(self, root: Path) -> None:
        """A virtualenv, whole, and the other projects that are installed in it as editable."""
        self._add(root)
        for listing in root.glob("lib/python*/site-packages/*.pth"):
            with suppress(OSError):
                for line in listing.read_text(errors="replace").splitlines():
                    for folder in _folders_in(line):
                        self._add_importable(folder)

    def _add_importable(self, folder: Path) -> None:
        """Its packages and modules only: the rest of that checkout may hold a `.env`."""
        if self._repository and folder.is_relative_to(self._repository):
            return  # The work tree stands in for it.
        for module in folder.glob("*.py"):
            self._add(module)
        for marker in folder.glob("*/__init__.py"):
            self._add(marker.parent)

    def _add_program(self, program: Path) -> None:
        """The program, whatever it links to, and whatever its first line names."""
        if not (self._is_new(program) and os.path.isfile(program)):
            return
        self._add(program)
        if program.parent.name in ("bin", "shims"):
            self._add_programs_in(program.parent)
        if program.is_symlink():
            target = os.path.join(os.path.realpath(program.parent), os.readlink(program))
            self._add_program(Path(os.path.normpath(target)))
            return
        with suppress(OSError), program.open("rb") as file:
            if interpreter := re.match(rb"#!\s*(/\S+)", file.readline(300)):
                self._add_program(Path(os.fsdecode(interpreter[1])))


def unknown_program(command: str) -> str | None:
    """The word that a command starts with, if it is a plain name that this shell would not find."""
    if not (first := re.match(r"\s*(\w[\w.+-]*)(\s|$)(?!\s*\()", command)):
        return None
    look = [shutil.which("bash") or "/bin/sh", "-c", 'command -v "$0"', first[1]]
    is_known = shutil.which(first[1]) or not subprocess.run(look, capture_output=True).returncode
    return None if is_known else first[1]


def _programs_in(command: str, search_path: str) -> Iterator[Path]:
    for words in _PROGRAM.findall(command):
        program, argument = (os.path.expanduser(word.strip("'\"")) for word in words)
        if (found := shutil.which(program, path=search_path)) and os.path.isabs(found):
            yield Path(found)
        if _INTERPRETER.fullmatch(os.path.basename(program)) and os.path.isabs(argument):
            yield Path(argument)
