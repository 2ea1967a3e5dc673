"""The toolchain of this shell, for one repository."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from apps.core.errors import Invalid
from apps.runner.protocol import Toolchain
from rensei.toolchain import checkouts, installations
from rensei.toolchain.presets import access_for_setup
from rensei.toolchain.registries import address_of

# By name, because a shell is full of secrets and no list of those could be complete.
_VARIABLES = """
    PATH LANG LANGUAGE LC_* TZ LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONPATH DJANGO_SETTINGS_MODULE
    NVM_DIR NVM_BIN NODE_PATH VOLTA_HOME PNPM_HOME BUN_INSTALL
    GOPATH GOROOT GOFLAGS GOMODCACHE GOTOOLCHAIN CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN
    JAVA_HOME GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION ASDF_DIR ASDF_DATA_DIR DOTNET_ROOT
""".split()  # noqa: SIM905


def discover(
    *,
    repository: Path | None,
    setup: str,
    commands: Sequence[str],
    mounts: Sequence[Path] = (),
    variables: Sequence[str] = (),
    registries: Sequence[str] = (),
) -> Toolchain:
    home = Path.home()
    environment = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in _VARIABLES)
    }
    access = access_for_setup(setup, repository)
    environment |= access.variables | dict(map(_assignment, variables))
    found = installations.Finder(home, repository).for_shell(environment, [setup, *commands])
    paths = {*found, *access.files, *map(_existing, mounts)}
    # The work tree appears at the repository's path, so no part that git tracks is ever mounted.
    inside = {path for path in paths if repository and path.is_relative_to(repository)}
    paths -= inside
    dependencies = set(checkouts.lent_from(repository, needed=inside)) if repository else set()
    return Toolchain(
        home=str(home) if len(home.parts) > 1 else "",
        paths=_outermost(paths),
        dependencies=_outermost(dependencies),
        variables=environment,
        registries=sorted({*access.addresses, *map(address_of, registries)}),
    )


def named(*, mounts: Sequence[Path], variables: Sequence[str]) -> Toolchain:
    """Only what was named, for a machine on which nobody's shell is at work."""
    paths = _outermost(set(map(_existing, mounts)))
    return Toolchain(paths=paths, variables=dict(map(_assignment, variables)))


def _assignment(variable: str) -> tuple[str, str]:
    name, given, value = variable.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name) or not (given or name in os.environ):
        raise Invalid("wrong_call", f"--env {name} is not set here. Give it as NAME=VALUE.")
    return name, value if given else os.environ[name]


def _existing(path: Path) -> Path:
    if not os.path.exists(path):
        raise Invalid("wrong_call", f"--mount {path} does not exist. Check the path.")
    return Path(os.path.abspath(path))


def _outermost(paths: set[Path]) -> list[str]:
    return sorted(str(path) for path in paths if paths.isdisjoint(path.parents))
