"""An edit by name. The entity's position is found in the very bytes that are being edited."""

from dataclasses import replace
from enum import StrEnum

from apps.codeintel import bodies, headers, names
from apps.codeintel.errors import EditRefused
from apps.codeintel.languages import FilePath
from apps.codeintel.languages.base import is_comment, statements
from apps.codeintel.outlines import Definition, outline, resolve
from apps.codeintel.placing import Place, above, below, placed
from apps.codeintel.soundness import require_contained, require_sound
from apps.codeintel.sources import Source, require_size


class Operation(StrEnum):
    REPLACE = "replace"
    INSERT_BEFORE = "insert_before"
    INSERT_AFTER = "insert_after"
    INSERT_AT_START = "insert_at_start"
    INSERT_AT_END = "insert_at_end"
    DELETE = "delete"


_BESIDE = (Operation.INSERT_BEFORE, Operation.INSERT_AFTER)
_INTO_THE_BODY = (Operation.INSERT_AT_START, Operation.INSERT_AT_END)


def edited(
    path: FilePath,
    source: bytes,
    entity: str,
    operation: Operation | str,
    content: str = "",
    *,
    expected_version: str = "",
) -> bytes:
    """The file as the edit leaves it. With `expected_version`, the entity must be as it was."""
    before, operation = Source.read(path, source), _operation(operation)
    if before.as_bytes() != source:
        message = f"{path} cannot be written back exactly as {before.encoding}. Edit it as text."
        raise EditRefused("bad_encoding", message)
    text, target = _text(before, operation, content), None
    if entity in (names.IMPORTS, names.MODULE):
        after = _edit_module(before, entity, operation, text)
    else:
        target = resolve(before, entity)
        if expected_version not in ("", target.version(before)):
            message = f"{entity} in {path} has changed since it was read. Read it again."
            raise EditRefused("entity_changed", message)
        after = _edit_entity(before, target, operation, text)
    result = after.as_bytes()
    require_size(path, len(result))
    require_sound(before, after)
    if target:
        inside, beside = operation in _INTO_THE_BODY, operation in _BESIDE
        require_contained(before, after, target, inside=inside, beside=beside)
    return result


def _operation(name: str) -> Operation:
    try:
        return Operation(name.lower())
    except ValueError:
        message = f"There is no operation {name[:100]!r}. Use one of: {', '.join(Operation)}."
        raise EditRefused("bad_operation", message) from None


def _text(source: Source, operation: Operation, content: str) -> bytes:
    require_size("The content", len(content))
    try:
        text = content.removeprefix("\ufeff").encode().rstrip(b"\r\n")
    except UnicodeEncodeError:
        raise EditRefused("bad_encoding", "The content is not text. Give it as UTF-8.") from None
    if operation is Operation.DELETE and text.strip():
        raise EditRefused("bad_content", "A delete takes no content. Did you mean replace?")
    if operation is not Operation.DELETE and not text.strip():
        raise EditRefused("bad_content", f"{operation} needs content. To remove, use delete.")
    if not text.isascii() and source.decoded(0, len(source.text)).encode() != source.text:
        raise EditRefused(
            "bad_encoding",
            f"{source.path} is not UTF-8 and declares no encoding, so only ASCII can be added. "
            "Write other characters as escapes, or convert the file to UTF-8.",
        )
    return _without_blank_ends(text)


def _without_blank_ends(text: bytes) -> bytes:
    lines = text.splitlines()
    written = [number for number, line in enumerate(lines) if line.strip()]
    return b"\n".join(lines[written[0] : written[-1] + 1]) if written else b""


def _edit_entity(source: Source, target: Definition, operation: Operation, text: bytes) -> Source:
    if operation is Operation.DELETE:
        return _deleted(source, target)
    step = bodies.indent_step(source, target)
    indent = source.indent_at(target.start)
    gap = 1 if indent else source.language.top_level_gap
    fragment = replace(source, text=text.lstrip())
    node = target.declaration.node
    is_listed = node.parent is not None and node.parent.type == "object"
    if is_listed and operation not in _INTO_THE_BODY and not _is_decoration(fragment):
        return _edit_member(source, target, operation, text.rstrip(b", "), step)
    match operation:
        case Operation.REPLACE:
            start = target.lead if fragment.comment_at(0) else target.start
            place = Place(start, target.tail, indent)
            if not source.ends_line(target.tail) and fragment.comment_at(len(fragment.text) - 1):
                place = replace(place, after=source.newline_at(start) + indent)
        case Operation.INSERT_BEFORE if _is_decoration(fragment):
            place = above(source, target.start, comments=False)
        case Operation.INSERT_BEFORE:
            place = above(source, target.start, gap=gap)
        case Operation.INSERT_AFTER:
            place = below(source, target.tail, indent, gap=gap)
        case _:
            return _inserted_into(source, target, operation, text, step)
    return placed(source, place, text, step)


def _edit_member(
    source: Source, target: Definition, operation: Operation, text: bytes, step: bytes
) -> Source:
    """The members of an object literal have commas between them."""
    indent = source.indent_at(target.start)
    comma = target.declaration.node.next_sibling
    if operation is Operation.REPLACE:
        start = target.lead if replace(source, text=text.lstrip()).comment_at(0) else target.start
        return placed(source, Place(start, target.end, indent), text, step)
    if operation is Operation.INSERT_BEFORE:
        return placed(source, above(source, target.start), text + b",", step)
    if comma and comma.type == ",":
        return placed(source, below(source, comma.end_byte, indent), text + b",", step)
    with_a_comma = source.spliced(target.end, target.end, b",")
    return placed(with_a_comma, below(with_a_comma, target.end + 1, indent), text, step)


def _inserted_into(
    source: Source, target: Definition, operation: Operation, text: bytes, step: bytes
) -> Source:
    name = str(target.name)
    if bodies.is_expression(target):
        operation = Operation.INSERT_AT_START  # Its value becomes a return, which must stay last.
    if (opened := bodies.unfolded(source, target, step)) is not source:
        source, target = opened, resolve(opened, name)
    gap = int(target.name.kind not in ("function", "method") and b"\n" in text)
    where = bodies.start_of_body if operation is Operation.INSERT_AT_START else bodies.end_of_body
    return placed(source, where(source, target, step, gap), text, step)


def _is_decoration(fragment: Source) -> bool:
    """Whether it is only comments, decorators or attributes, which belong on what follows."""
    code = [each for each in fragment.root.children if not is_comment(each)]
    return not code or (
        fragment.text.startswith((b"@", b"#["), code[0].start_byte)
        and not fragment.text.endswith((b";", b"}", b","))
        and not outline(fragment)
    )


def _deleted(source: Source, target: Definition) -> Source:
    node, start, end = target.declaration.node, target.lead, target.tail
    siblings = statements(node.parent) if node.parent else []
    if not source.language.has_braces and node.parent != source.root and siblings == [node]:
        return source.spliced(start, end, b"pass")
    if (comma := node.next_sibling) and comma.type == ",":
        end = source.past_comments(comma.end_byte)
    elif (comma := node.prev_sibling) and comma.type == "," and node.type == "variable_declarator":
        return source.spliced(comma.start_byte, node.end_byte, b"")
    if not (source.starts_line(start) and source.ends_line(end)):
        return source.spliced(start, source.past_blanks(end), b"")
    previous, following = source.before_space(start), source.after_space(end)
    gap_above = source.line_at(start) - source.line_at(previous)
    gap_below = source.line_at(following) - source.line_at(end)
    is_last = following == len(source.text) or (
        len(source.indent_at(following)) < len(source.indent_at(start))
    )
    is_first = source.text[previous - 1 : previous] in (b"{", b":")
    if previous and (is_last or (gap_above <= gap_below and not is_first)):
        return source.spliced(source.line_end(previous), source.line_end(end), b"")
    return source.spliced(source.line_start(start), max(end, source.line_start(following)), b"")


def _edit_module(source: Source, entity: str, operation: Operation, text: bytes) -> Source:
    if operation in (Operation.REPLACE, Operation.DELETE):
        message = f"`{entity}` only takes insertions. To {operation} its lines, edit them as text."
        raise EditRefused("bad_operation", message)
    if not (text := _without_blank_ends(headers.without_known_imports(source, text))):
        return source
    fragment = replace(source, text=text.lstrip())
    is_import = any(any(source.language.bindings(each)) for each in statements(fragment.root)[:1])
    gap = source.language.top_level_gap if outline(fragment) else 1
    at_start = operation in (Operation.INSERT_AT_START, Operation.INSERT_BEFORE)
    span = headers.imports_span(source)
    if entity == names.MODULE and not at_start:
        place = below(source, source.before_space(len(source.text)), b"", gap=gap)
    elif span and entity == names.IMPORTS and at_start:
        place = above(source, span[0])
    elif span:
        place = below(source, span[1], b"", gap=0 if is_import else gap)
    else:
        place = below(source, headers.prologue_end(source), b"", gap=gap)
        if not place.start and source.text.strip():
            place = replace(place, after=place.after * (source.language.top_level_gap + 1))
    return placed(source, place, text, bodies.indent_step(source))
