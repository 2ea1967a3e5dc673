"""A file's functions, classes and methods, and which of them a change touches."""

from dataclasses import dataclass

from apps.codeintel import names, soundness
from apps.codeintel.changes import Changes, compare
from apps.codeintel.headers import imports_span, prologue_end
from apps.codeintel.languages import FilePath, language_of
from apps.codeintel.outlines import Definition, digest, outline, resolve
from apps.codeintel.sources import Source

_MAX_SIGNATURE = 300


@dataclass(frozen=True)
class Entity:
    name: str
    start_line: int
    end_line: int
    signature: str
    text: str
    version: str


def is_supported(path: FilePath) -> bool:
    return language_of(path) is not None


def entities_in(path: FilePath, source: bytes) -> list[Entity]:
    read = Source.read(path, source)
    return [_entity(read, each) for each in outline(read)]


def find(path: FilePath, source: bytes, name: str) -> Entity:
    read = Source.read(path, source)
    if name == names.MODULE:
        return _region(read, name, 0, len(read.text))
    if name == names.IMPORTS:
        top = prologue_end(read)
        return _region(read, name, *imports_span(read) or (top, top))
    return _entity(read, resolve(read, name))


def changed_between(path: FilePath, before: bytes, after: bytes) -> Changes:
    return compare(Source.read(path, before), Source.read(path, after))


def require_sound(path: FilePath, before: bytes, after: bytes) -> None:
    """Refuse a parse that is newly broken, or a name that is newly defined twice."""
    soundness.require_sound(Source.read(path, before), Source.read(path, after))


def signature_of(source: Source, definition: Definition) -> str:
    """Its heading on one line, without its decorators."""
    declared = definition.declaration
    start, end = declared.node.start_byte, definition.end
    if declared.body:
        end = declared.body.start_byte
    skipped = source.nodes(("decorator", "comment", "line_comment", "block_comment"), declared.node)
    pieces = []
    for node in (each for each in skipped if each.start_byte < end):
        pieces.append(source.decoded(start, node.start_byte))
        start = max(start, node.end_byte)
    heading = " ".join("".join([*pieces, source.decoded(start, end)]).split())
    heading = heading.replace("( ", "(").replace(", )", ")").replace(" )", ")")
    return heading.rstrip(":; ")[:_MAX_SIGNATURE]


def _entity(source: Source, definition: Definition) -> Entity:
    indent = source.indent_at(definition.start) if source.starts_line(definition.start) else b""
    return Entity(
        name=str(definition.name),
        start_line=source.line_at(definition.start),
        end_line=source.line_at(definition.end - 1),
        signature=signature_of(source, definition),
        text=source.decoded(definition.start - len(indent), definition.tail),
        version=definition.version(source),
    )


def _region(source: Source, name: str, start: int, end: int) -> Entity:
    lines = source.line_at(start), source.line_at(max(start, end - 1))
    return Entity(name, *lines, "", source.decoded(start, end), digest(source.text[start:end]))
