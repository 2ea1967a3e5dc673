"""The package registries that set-up may reach. Each client is asked which ones it uses."""

import ast
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from apps.core.errors import Invalid

_ASK_PIP_FOR_ITS_DEFAULTS = (
    "from pip._internal.models.index import PyPI; print(PyPI.simple_url, PyPI.file_storage_domain)"
)
_CERTIFICATES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
_UV_INDEXES = ["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"]
_PIP_SOURCES = ["index-url", "extra-index-url", "find-links"]
_URL = re.compile(r"https?://[^\s,|\"']+")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


def address_of(registry: str) -> str:
    """`host:port`, from a URL or from a bare host."""
    with suppress(ValueError):
        url = urlsplit(registry if "://" in registry else f"https://{registry}")
        if url.hostname:
            return f"{url.hostname}:{url.port or (80 if url.scheme == 'http' else 443)}"
    raise Invalid("wrong_call", "A registry is a URL or a host. Check --registry and your clients.")


@dataclass
class Access:
    addresses: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)
    """The clients' settings, since their files, which may hold tokens, stay outside."""
    files: set[Path] = field(default_factory=set)

    def allow(self, urls: str) -> None:
        self.addresses.update(map(address_of, _URL.findall(urls)))

    def carry(self, variable: str, value: str) -> None:
        if value:
            self.allow(value)
            self.variables[variable] = _CREDENTIALS.sub("", value)
            paths = (Path(word.removeprefix("file://")) for word in value.split())
            self.files.update(path for path in paths if path.is_absolute() and os.path.exists(path))


def registries_for(setup: str, repository: Path | None) -> Access:
    access = Access()
    if not setup:
        return access
    for name in (*_CERTIFICATES, *_UV_INDEXES):
        access.carry(name, os.environ.get(name, ""))

    def uses(words: str, manifest: str) -> bool:
        named = re.search(rf"\b({words})\b", setup)
        return bool(named or (repository and any(repository.glob(manifest))))

    _python(access)
    if uses("npm|npx|pnpm|yarn|bun", "package.json"):
        _npm(access, repository)
    if uses("go", "go.mod"):
        access.carry("GOPROXY", _ask("go", "env", "GOPROXY"))
        if (checksums := _ask("go", "env", "GOSUMDB")) not in ("", "off"):
            access.addresses.add(address_of(checksums.split()[-1].partition("+")[0]))
    if uses("cargo", "Cargo.toml"):
        _cargo(access)
    return access


def _ask(*command: str, folder: Path | None = None) -> str:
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


def _python(access: Access) -> None:
    configured = {}
    for line in _ask(sys.executable, "-I", "-m", "pip", "config", "list").splitlines():
        key, _, value = line.partition("=")
        with suppress(ValueError, SyntaxError):
            configured[key.rpartition(".")[2]] = " ".join(ast.literal_eval(value).split())
    for name in (*_PIP_SOURCES, "trusted-host", "cert", "no-index"):
        variable = f"PIP_{name.upper().replace('-', '_')}"
        access.carry(variable, os.environ.get(variable) or configured.get(name, ""))
    if "PIP_INDEX_URL" not in access.variables:
        defaults = _ask(sys.executable, "-I", "-c", _ASK_PIP_FOR_ITS_DEFAULTS)
        access.addresses.update(map(address_of, defaults.split()))


def _npm(access: Access, repository: Path | None) -> None:
    with suppress(ValueError):
        config = json.loads(_ask("npm", "config", "list", "--json", folder=repository))
        for key, value in config.items():
            if key in ("registry", "cafile") or key.endswith(":registry"):
                access.carry(f"npm_config_{key}", value or "")


def _cargo(access: Access) -> None:
    """Cargo keeps each index that it has used in a folder named for the host."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for config in home.glob("registry/index/*/config.json"):
        access.addresses.add(address_of(config.parent.name.rpartition("-")[0]))
        with suppress(OSError, ValueError, KeyError):
            access.allow(json.loads(config.read_text())["dl"])
