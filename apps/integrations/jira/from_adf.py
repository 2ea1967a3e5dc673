"""An ADF document as Markdown. A node that we do not know keeps its text."""

import re
import textwrap
from itertools import groupby

from apps.integrations.jira.adf import MAX_DEPTH, Node, attributes, children, walk
from apps.integrations.jira.inline import inline_markdown

_LISTS = ("bulletList", "orderedList", "taskList", "decisionList")
_INLINE = (
    *("text", "hardBreak", "mention", "emoji", "date", "status", "placeholder"),
    *("inlineCard", "mediaInline", "inlineExtension"),
)
_OPENS_A_BLOCK = re.compile(r"^([ \t]*(?:\d+(?=[.)](?:\s|$))|(?=[-+=#>|]|:-)))", re.MULTILINE)
_WIDEST_SPAN = 20


def to_markdown(document: Node | None) -> str:
    return _blocks(children(document or {}), depth=1)


def _blocks(nodes: list[Node], depth: int, *, in_item: bool = False) -> str:
    written, alternate = "", False
    for node in _paragraphed(nodes):
        if not (text := _block(node, depth, alternate)):
            continue
        is_list = node.get("type") in _LISTS
        hugs = in_item and is_list and text.startswith(("- ", "1. "))
        written += ("\n" if hugs else "\n\n") + text if written else text
        alternate = is_list and not alternate  # Two lists with one marker would read as one.
    return written


def _paragraphed(nodes: list[Node]) -> list[Node]:
    """A task, a caption or an unknown node holds its text with no paragraph around it."""
    blocks: list[Node] = []
    for is_inline, run in groupby(nodes, lambda node: node.get("type") in _INLINE):
        alike = list(run)
        blocks += [{"type": "paragraph", "content": alike}] if is_inline else alike
    return blocks


def _block(node: Node, depth: int, alternate: bool) -> str:
    if depth > MAX_DEPTH:
        return _paragraph([node])
    given, inside = attributes(node), children(node)
    match node.get("type"):
        case "paragraph":
            return _paragraph(inside)
        case "heading":
            return _heading(node)
        case "codeBlock":
            return _code_block(node)
        case "rule":
            return "---"
        case "table":
            return _table(inside, depth)
        case "blockquote":
            return _quoted(_blocks(inside, depth + 1))
        case "panel":
            return _quoted(_titled(given.get("panelType", "note").capitalize(), inside, depth))
        case "expand" | "nestedExpand":
            return _titled(given.get("title", ""), inside, depth)
        case kind if kind in _LISTS:
            return _list(node, depth, alternate)
    return _blocks(inside, depth + 1) if inside else _paragraph([node])


def _paragraph(nodes: list[Node]) -> str:
    parts = (part.strip() for part in re.split(r"\n\s*\n", inline_markdown(nodes)))
    return "\n\n".join(_OPENS_A_BLOCK.sub(r"\1\\", part) for part in parts if part)


def _heading(node: Node) -> str:
    text = inline_markdown(children(node)).replace("\n", " ").strip()
    level = min(max(int(attributes(node).get("level", 1)), 1), 6)
    return "#" * level + " " + re.sub(r"(?<!\S)(?=#+$)", r"\\", text) if text else ""


def _code_block(node: Node) -> str:
    code = re.sub(r"\r\n?", "\n", "".join(each.get("text", "") for each in walk(node)))
    language = re.sub(r"[^\w+#.-]", "", attributes(node).get("language") or "")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n")) if text else ""


def _titled(title: str, nodes: list[Node], depth: int) -> str:
    strong = {"type": "text", "text": title, "marks": [{"type": "strong"}]}
    return _blocks([{"type": "paragraph", "content": [strong]}, *nodes], depth + 1)


def _list(node: Node, depth: int, alternate: bool) -> str:
    lines: list[str] = []
    first = int(attributes(node).get("order", 1))
    for item in children(node):
        if item.get("type") == "taskList":  # It follows the task that it belongs to.
            lines.append(textwrap.indent(_block(item, depth + 1, False), "  " if lines else ""))
        elif text := _blocks(children(item), depth + 2, in_item=True):
            numbered = f"{first + len(lines)}{'.)'[alternate]} "
            marker = numbered if node["type"] == "orderedList" else f"{'-+'[alternate]} "
            indented = re.sub(r"\n(?=.)", "\n" + " " * len(marker), text)
            lines.append(marker + _checkbox(item) + indented)
    return "\n".join(filter(None, lines))


def _checkbox(item: Node) -> str:
    return {"TODO": "[ ] ", "DONE": "[x] "}.get(attributes(item).get("state", ""), "")


def _table(rows: list[Node], depth: int) -> str:
    grid = _grid(rows, depth)
    if not (width := max(map(len, grid), default=0)):
        return ""
    has_header = all(cell.get("type") == "tableHeader" for cell in children(rows[0]))
    header, *body = grid if has_header else [{}, *grid]
    lines = [header, dict.fromkeys(range(width), "---"), *body]
    return "\n".join(
        f"| {' | '.join(line.get(column, '') for column in range(width))} |" for line in lines
    )


def _grid(rows: list[Node], depth: int) -> list[dict[int, str]]:
    """Each row's cells by column. A merged cell leaves the others that it covers empty."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for cell in children(row):
            while column in grid[number]:
                column += 1
            for covered in grid[number : number + _extent(cell, "rowspan")]:
                covered |= dict.fromkeys(range(column, column + _extent(cell, "colspan")), "")
            grid[number][column] = _cell(cell, depth + 3)
    return grid


def _extent(cell: Node, direction: str) -> int:
    return min(max(int(attributes(cell).get(direction, 1)), 1), _WIDEST_SPAN)


def _cell(cell: Node, depth: int) -> str:
    text = _blocks(children(cell), depth)
    return re.sub(r"\n+", "<br>", text).replace("|", "\\|")
