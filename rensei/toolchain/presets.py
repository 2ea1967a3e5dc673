"""A preset for each package manager. None holds a host: each asks the user's own client."""

import ast
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rensei.toolchain.logins import npm_login
from rensei.toolchain.registries import Access

_ASK_PIP_FOR_ITS_DEFAULTS = (
    "from pip._internal.models.index import PyPI;"
    "print(PyPI.simple_url, f'https://{PyPI.file_storage_domain}')"
)
_CERTIFICATES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
_UV_INDEXES = ["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"]
_PIP_SOURCES = ["index-url", "extra-index-url", "find-links"]


def access_for(presets: Iterable[str], repository: Path | None) -> Access:
    access = Access()
    for name in presets:
        PRESETS[name](access, repository)
    return access


def access_for_setup(setup: str, repository: Path | None) -> Access:
    """Python's clients always, and each other one that the command or the repository points to."""
    if not setup:
        return Access()

    def uses(words: str, manifest: str) -> bool:
        named = re.search(rf"\b({words})\b", setup)
        return bool(named or (repository and any(repository.glob(manifest))))

    others = [name for name, signs in _SIGNS.items() if uses(*signs)]
    access = access_for(["python", *others], repository)
    for name in _CERTIFICATES:
        access.carry(name, os.environ.get(name, ""))
    return access


def _ask(*command: str, folder: Path = Path("/")) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=20,
        )
        return "" if done.returncode else done.stdout.strip()
    return ""


def _python(access: Access, repository: Path | None) -> None:
    configured = {}
    for line in _ask(sys.executable, "-I", "-m", "pip", "config", "list").splitlines():
        key, _, value = line.partition("=")
        with suppress(ValueError, SyntaxError):
            configured[key.rpartition(".")[2]] = " ".join(ast.literal_eval(value).split())
    for name in (*_PIP_SOURCES, "trusted-host", "cert", "no-index"):
        variable = f"PIP_{name.upper().replace('-', '_')}"
        access.carry(variable, os.environ.get(variable) or configured.get(name, ""))
    if "PIP_INDEX_URL" not in access.variables:
        access.allow(_ask(sys.executable, "-I", "-c", _ASK_PIP_FOR_ITS_DEFAULTS))
    in_its_file = _uv_indexes()
    for name in _UV_INDEXES:
        access.carry(name, os.environ.get(name) or in_its_file.get(name, ""))


def _uv_indexes() -> dict[str, str]:
    import tomllib

    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        indexes = tomllib.loads((folder / "uv/uv.toml").read_text())["index"]
        default = [each["url"] for each in indexes if each.get("default")]
        searched = [each["url"] for each in indexes if not each.get("explicit")]
        others = [url for url in searched if url not in default]
        return {"UV_DEFAULT_INDEX": "".join(default[:1]), "UV_INDEX": " ".join(others)}
    return {}


def _npm_settings(folder: Path) -> dict[str, Any]:
    with suppress(ValueError):
        return json.loads(_ask("npm", "config", "list", "--json", folder=folder))
    return {}


def _registries_in(settings: dict[str, Any]) -> dict[str, str]:
    return {key: url or "" for key, url in settings.items() if re.fullmatch("(@.*:)?registry", key)}


def _npm(access: Access, repository: Path | None) -> None:
    """A repository's own `.npmrc` may name registries. It may not name files, or private hosts."""
    own = _npm_settings(Path("/"))
    access.carry("npm_config_cafile", own.get("cafile") or "")
    registries = _registries_in(own)
    access.allow(" ".join(registries.values()))
    if repository and (repository / ".npmrc").exists():
        registries = _registries_in(_npm_settings(repository))
        access.named_by_the_repository.update(access.allow(" ".join(registries.values())))
    for key, url in registries.items():
        if url.startswith(("http://", "https://")):
            access.carry(f"npm_config_{key}", url)
            if login := npm_login(url, Path(own.get("userconfig") or Path.home() / ".npmrc")):
                access.registries[access.variables[f"npm_config_{key}"]] = login


def _go(access: Access, repository: Path | None) -> None:
    access.carry("GOPROXY", _ask("go", "env", "GOPROXY"))
    if (checksums := _ask("go", "env", "GOSUMDB")) not in ("", "off"):
        place = checksums.split()[-1].partition("+")[0]
        access.allow(place if "://" in place else f"https://{place}")


def _cargo(access: Access, repository: Path | None) -> None:
    """Cargo keeps each index that it has used in a folder named for the host."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for config in home.glob("registry/index/*/config.json"):
        access.allow(f"https://{config.parent.name.rpartition('-')[0]}")
        with suppress(OSError, ValueError, KeyError):
            access.allow(json.loads(config.read_text())["dl"].partition("{")[0])


PRESETS: dict[str, Callable[[Access, Path | None], None]] = {
    "python": _python,
    "npm": _npm,
    "go": _go,
    "cargo": _cargo,
}
_SIGNS = {
    "npm": ("npm|npx|pnpm|yarn|bun", "package.json"),
    "go": ("go", "go.mod"),
    "cargo": ("cargo", "Cargo.toml"),
}
