"""Markdown as an ADF document. ADF nests less freely, so a block may become a plainer one."""

import re
from dataclasses import dataclass, field
from uuid import uuid4

from markdown_it.token import Token

from apps.integrations.jira.adf import Node, parser

_MARKS = {"strong": "strong", "em": "em", "s": "strike"}
_CHECKBOX = re.compile(r"\[([ xX])\] ")


@dataclass
class Block:
    token: Token
    inside: list["Block"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.token.type.removesuffix("_open")


def from_markdown(markdown: str) -> Node:
    opened = [Block(Token("doc", "", 1))]
    for token in parser.parse(markdown):
        if token.nesting < 0:
            opened.pop()
            continue
        opened[-1].inside.append(block := Block(token))
        if token.nesting > 0:
            opened.append(block)
    return {"type": "doc", "version": 1, "content": _contents(opened[0], within="doc")}


def _node(kind: str, content: list[Node], **attrs: object) -> Node:
    return {"type": kind, "content": content} | ({"attrs": attrs} if attrs else {})


def _contents(parent: Block, *, within: str) -> list[Node]:
    return [node for block in parent.inside for node in _nodes(block, within)]


def _container(kind: str, block: Block) -> Node:
    return _node(kind, _contents(block, within=kind) or [_node("paragraph", [])])


def _nodes(block: Block, within: str) -> list[Node]:
    at_top, token = within == "doc", block.token
    match block.kind:
        case "inline":
            return _inline(token)
        case "heading" if at_top:
            return [_node("heading", _contents(block, within=within), level=int(token.tag[1]))]
        case "paragraph" | "heading" | "th" | "td":
            return [_node("paragraph", _contents(block, within=within))]
        case "fence" | "code_block":
            return [_code_block(token)]
        case "hr":
            return [{"type": "rule"}] if at_top else []
        case "blockquote" if at_top:
            return [_container("blockquote", block)]
        case "table" if at_top:
            return [_table(block)]
        case "bullet_list" if within != "blockquote" and _is_checklist(block):
            return [_task_list(block)]
        case "bullet_list":
            return [_node("bulletList", _items(block))]
        case "ordered_list":
            return [_node("orderedList", _items(block), order=int(token.attrs.get("start", 1)))]
    return _contents(block, within=within)


def _items(block: Block) -> list[Node]:
    return [_container("listItem", item) for item in block.inside]


def _code_block(token: Token) -> Node:
    code = token.content.removesuffix("\n")
    language = {"language": token.info.split()[0]} if token.info.strip() else {}
    return _node("codeBlock", [{"type": "text", "text": code}] if code else [], **language)


def _table(block: Block) -> Node:
    header, *body = (row for part in block.inside for row in part.inside)
    is_blank = not any(cell.inside[0].token.content for cell in header.inside)
    rows = body if body and is_blank else [header, *body]
    return _node("table", [_node("tableRow", list(map(_cell, row.inside))) for row in rows])


def _cell(cell: Block) -> Node:
    return _node("tableHeader" if cell.kind == "th" else "tableCell", _nodes(cell, "table"))


def _is_checklist(block: Block) -> bool:
    return block.kind == "bullet_list" and all(
        _checkbox(item) and all(map(_is_checklist, item.inside[1:])) for item in block.inside
    )


def _checkbox(item: Block) -> str:
    """What stands between the brackets, if the item starts with a pair."""
    if not item.inside or item.inside[0].kind != "paragraph":
        return ""
    found = _CHECKBOX.match(item.inside[0].inside[0].token.content)
    return found[1] if found else ""


def _task_list(block: Block) -> Node:
    tasks = []
    for item in block.inside:
        paragraph, *nested = item.inside
        text = _inline(parser.parseInline(paragraph.inside[0].token.content[len("[x] ") :])[0])
        state = "TODO" if _checkbox(item) == " " else "DONE"
        tasks += [_node("taskItem", text, localId=str(uuid4()), state=state)]
        tasks += map(_task_list, nested)
    return _node("taskList", tasks, localId=str(uuid4()))


def _inline(parent: Token) -> list[Node]:
    nodes: list[Node] = []
    marks: list[Node] = []
    for token in parent.children or []:
        if token.nesting > 0:
            marks.append(_link(token, "href") if token.tag == "a" else {"type": _MARKS[token.tag]})
        elif token.nesting < 0:
            marks.pop()
        elif token.type in ("softbreak", "hardbreak"):
            nodes.append({"type": "hardBreak"})
        elif token.type == "code_inline":
            links = [mark for mark in marks if mark["type"] == "link"]  # ADF allows it no other.
            nodes += _text(token.content, [*links, {"type": "code"}])
        elif token.type == "image":
            nodes += _text(token.content or str(token.attrs["src"]), [*marks, _link(token, "src")])
        else:
            nodes += _text(token.content, marks)
    return nodes


def _link(token: Token, attribute: str) -> Node:
    return {"type": "link", "attrs": {"href": token.attrs[attribute]}}


def _text(text: str, marks: list[Node]) -> list[Node]:
    one_of_each = list({mark["type"]: mark for mark in marks}.values())
    node = {"type": "text", "text": text} | ({"marks": one_of_each} if marks else {})
    return [node] if text else []
