"""Whether a change leaves a file in worse shape than it found it."""

from collections import Counter
from collections.abc import Iterator

from apps.codeintel.errors import EditRefused
from apps.codeintel.languages.base import Fault, statements
from apps.codeintel.outlines import Definition, outline
from apps.codeintel.sources import Source


def require_sound(before: Source, after: Source) -> None:
    if fault := _new_fault(before, after):
        raise EditRefused(
            "broken_parse",
            f"{after.path} would not parse as {after.language.name}: {fault.message} at line "
            f"{fault.line}, `{after.line(fault.line).strip()[:200]}`. Correct the content.",
        )
    if _run_ons(after) > _run_ons(before):
        raise EditRefused(
            "broken_parse",
            f"In {after.path}, a line that starts with a bracket would go on from the line above "
            "it. Put a semicolon between them.",
        )
    if repeated := _duplicates(after) - _duplicates(before):
        raise EditRefused(
            "duplicate_entity",
            f"{after.path} would define {', '.join(repeated)} twice. "
            "Use or replace the one that is there, or choose another name.",
        )


def _run_ons(source: Source) -> int:
    """JavaScript needs no semicolons, and so joins two statements without a word."""
    if not source.language.run_ons:
        return 0
    return sum(
        source.starts_line(opening.start_byte)
        for node in source.nodes(source.language.run_ons)
        for opening in node.children[1:]
        if source.text.startswith((b"(", b"[", b"`"), opening.start_byte)
        and (opening.type == "[" or node.type == "call_expression")
    )


def require_contained(
    before: Source, after: Source, target: Definition, *, inside: bool, beside: bool
) -> None:
    """Refuse content that parses, but closes the entity it is in or swallows a neighbour.

    It was inserted `inside` the target, or `beside` it, or else it took the target's place.
    """

    def shape(source: Source, each: Definition) -> tuple[tuple[str, ...], bytes]:
        body = each.declaration.body
        return each.name.path, source.text[
            body.start_byte : min(body.end_byte, each.end)
        ] if body else b""

    def rest(source: Source, each: Definition) -> tuple[int, bytes]:
        return each.start, source.text[each.tail :].strip()

    apart = [
        each for each in outline(before) if each.end <= target.start or each.start >= target.end
    ]
    lost = Counter(shape(before, each) for each in apart + [target] * beside)
    lost.subtract(shape(after, each) for each in outline(after))
    disturbed = [".".join(path) for path, _ in +lost]
    if holder := target if inside else target.parent:
        same = (each for each in outline(after) if each.start == holder.start)
        if not any(rest(after, each) == rest(before, holder) for each in same):
            disturbed.append(".".join(holder.name.path))
    # Entities that a syntax error hid or misplaced move when it is repaired.
    if disturbed and not before.root.has_error:
        raise EditRefused(
            "broken_parse",
            f"The edit would reach outside {target.name} and disturb {disturbed[0]}. "
            "Check the content's brackets, quotes, comments and indentation.",
        )


def _new_fault(before: Source, after: Source) -> Fault | None:
    compiled = after.language.compiler_fault
    if fault := compiled(after.text):
        if not (known := compiled(before.text)):
            return fault
        is_known = before.line(known.line).strip() == after.line(fault.line).strip()
        if not is_known and fault.line in _written_lines(before, after):
            return fault
        if hidden := _fault_in_a_changed_entity(before, after):
            return hidden
    old, new = list(_grammar_faults(before)), list(_grammar_faults(after))
    known_lines = {before.line(each.line) for each in old}
    fresh = [each for each in new if after.line(each.line) not in known_lines]
    if len(new) > len(old):
        return (fresh or new)[0]
    written = _written_lines(before, after)
    return next((each for each in fresh if each.line in written), None)


def _written_lines(before: Source, after: Source) -> range:
    """From the first line that differs to the last."""
    old, new = before.text.splitlines(), after.text.splitlines()
    shared = min(len(old), len(new))
    head = next((n for n in range(shared) if old[n] != new[n]), shared)
    tail = next((n for n in range(shared - head) if old[~n] != new[~n]), shared - head)
    return range(head + 1, len(new) - tail + 1)


def _fault_in_a_changed_entity(before: Source, after: Source) -> Fault | None:
    """A compiler stops at the first fault, so each changed entity is put to it alone."""
    compiled = after.language.compiler_fault
    old = {each.name: text for each, text in _top_level(before)}
    for each, text in _top_level(after):
        was = old.get(each.name, b"")
        if text != was and (fault := compiled(text)) and not compiled(was):
            return fault._replace(line=after.line_at(each.start) + fault.line - 1)
    return None


def _top_level(source: Source) -> Iterator[tuple[Definition, bytes]]:
    for each in outline(source):
        if source.line_start(each.start) == each.start:
            yield each, source.text[each.start : each.end]


def _grammar_faults(source: Source) -> Iterator[Fault]:
    waiting = [source.root] if source.root.has_error else []
    while waiting:
        node = waiting.pop()
        inside = [each for each in reversed(node.children) if each.has_error]
        if node.is_error or not inside:
            message = f"a missing {node.type}" if node.is_missing else "invalid syntax"
            yield Fault(source.line_at(node.start_byte), message)
        waiting += inside


def _duplicates(source: Source) -> Counter[str]:
    """For each name, how many definitions too many it has."""
    places = [
        (name, source.root, "")
        for statement in statements(source.root)
        for name in source.language.constants(statement)
    ]
    for each in outline(source):
        declared = each.declaration
        if declared.slot is not None:
            scope = declared.scope or declared.node.parent or source.root
            places.append((".".join(each.name.path), scope, declared.slot))
    surplus: Counter[str] = Counter()
    for (name, _, _), count in Counter(places).items():
        surplus[name] += count - 1
    return surplus
