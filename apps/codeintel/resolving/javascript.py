import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from apps.codeintel.imports import Import
from apps.codeintel.paths import folder_of, folders_above, joined
from apps.codeintel.resolving.base import Resolver, nearest, table

_SUFFIXES = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs")
_COMPILED_FROM = {"js": (".ts", ".tsx", ".d.ts"), "jsx": (".tsx",), "mjs": (".mts",)}
_COMPILED_FROM |= {"cjs": (".cts",)}
_SETTINGS = re.compile(r"(^|/)[jt]sconfig[^/]*\.json$")
_STRING = r'("(?:\\.|[^"\\])*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])", re.DOTALL)
_BUILT = re.compile(r"^(\./)?(dist|build|lib|out)/")
_MAX_EXTENDED = 10
_MAX_CONDITIONS = 5


class JavaScriptResolver(Resolver):
    def __init__(self, paths: Collection[str], text_of: Callable[[str], str]) -> None:
        super().__init__(paths, text_of)
        self._json = cache(lambda path: _parsed(text_of(path)) if path in paths else {})
        self._options = cache(self._options_in)

    def targets(self, importer: str, imported: Import) -> list[str]:
        places = self._places(importer, imported.module.partition("?")[0])
        return self.first_of(path for place in places for path in _files(place))

    def _places(self, importer: str, written: str) -> Iterator[str]:
        if written.partition("/")[0] in (".", ".."):
            yield joined(folder_of(importer), written) + "/" * written.endswith(("/", "."))
            return
        settings = next(filter(None, map(self._settings.get, folders_above(importer))), [])
        for options in map(self._options, settings):
            base = options.get("baseUrl", options.get("pathsBase", ""))
            yield from (joined(base, each) for each in _mapped(options.get("paths", {}), written))
            if "baseUrl" in options:
                yield joined(base, written)
        if written.startswith("#"):
            own = (joined(each, "package.json") for each in folders_above(importer))
            for manifest in self.first_of(own):
                aliases = table(self._json(manifest), "imports")
                yield from _with_sources(manifest, _mapped(aliases, written))
        parts, length = written.split("/"), 2 if written.startswith("@") else 1
        for manifest in nearest(importer, self._packages.get("/".join(parts[:length]), [])):
            entries = _entries(self._json(manifest), "/".join([".", *parts[length:]]))
            yield from _with_sources(manifest, entries)

    @cached_property
    def _settings(self) -> dict[str, list[str]]:
        """All of a folder's count, since its `tsconfig.json` may only refer to the others."""
        found = defaultdict(list)
        for path in sorted(filter(_SETTINGS.search, self.paths), key=len):
            found[folder_of(path)].append(path)
        return found

    def _options_in(self, path: str) -> dict[str, Any]:
        """A file's own win over those that it extends, and a later one's over an earlier one's."""
        options: dict[str, Any] = {}
        waiting = [path]
        for _ in range(_MAX_EXTENDED):
            if not waiting:
                break
            folder, settings = folder_of(waiting[-1]), self._json(waiting.pop())
            own = table(settings, "compilerOptions")
            if isinstance(own.get("baseUrl"), str):
                options.setdefault("baseUrl", joined(folder, own["baseUrl"]))
            if "paths" in own:
                options = {"paths": table(own, "paths"), "pathsBase": folder} | options
            extended = _strings(settings.get("extends"))
            waiting += (joined(folder, f"{each.removesuffix('.json')}.json") for each in extended)
        return options

    @cached_property
    def _packages(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for manifest in self.named("package.json"):
            if isinstance(name := self._json(manifest).get("name"), str):
                found[name].append(manifest)
        return found


def _parsed(text: str) -> dict[str, Any]:
    """TypeScript's settings may have comments, and a comma after a last item."""
    with suppress(ValueError, RecursionError):
        return table(json.loads(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))))
    return {}


def _files(place: str) -> Iterator[str]:
    stem, _, suffix = place.rpartition(".")
    yield from (stem + each for each in _COMPILED_FROM.get(suffix, ()))
    yield place
    yield from (place + each for each in _SUFFIXES)
    yield from (f"{place.rstrip('/')}/index{each}".lstrip("/") for each in _SUFFIXES)


def _mapped(patterns: dict[str, Any], written: str) -> Iterator[str]:
    """By the pattern that is the name itself, or else by the one that spells most of it."""
    if written in patterns:
        yield from _strings(patterns[written])
        return
    for pattern in sorted(patterns, key=lambda each: -each.find("*")):
        before, star, after = pattern.partition("*")
        if star and written.startswith(before) and written.endswith(after):
            middle = written.removeprefix(before).removesuffix(after)
            yield from (each.replace("*", middle, 1) for each in _strings(patterns[pattern]))
            return


def _entries(package: dict[str, Any], inner: str) -> Iterator[str]:
    exports = table(package, "exports")
    has_subpaths = any(key.startswith(".") for key in exports)
    yield from _mapped(exports if has_subpaths else {".": package.get("exports")}, inner)
    if inner == ".":
        yield from _strings([package.get(key) for key in ("source", "module", "main")])
    yield from (inner, f"src/{inner}")


def _with_sources(manifest: str, entries: Iterator[str]) -> Iterator[str]:
    """A package names what it builds, which is seldom committed."""
    for each in entries:
        yield joined(folder_of(manifest), each)
        yield joined(folder_of(manifest), _BUILT.sub("src/", each))


def _strings(value: Any, room: int = _MAX_CONDITIONS) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif room and isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each, room - 1)
