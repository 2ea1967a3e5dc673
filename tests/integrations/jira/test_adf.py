import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.integrations.jira.adf import MAX_DEPTH, mentioned_in, walk
from apps.integrations.jira.from_adf import to_markdown
from apps.integrations.jira.to_adf import from_markdown
from apps.integrations.messages import Message, Tone
from tests.integrations.jira.schema import is_adf


def node(kind, /, *content, **attrs):
    inside = [text(each) if isinstance(each, str) else each for each in content]
    return (
        {"type": kind}
        | ({"content": inside} if inside else {})
        | ({"attrs": attrs} if attrs else {})
    )


def text(words, *marks, href=None):
    marks = [*({"type": mark} for mark in marks), *([node("link", href=href)] if href else [])]
    return {"type": "text", "text": words} | ({"marks": marks} if marks else {})


def doc(*blocks):
    return {"type": "doc", "version": 1, "content": list(blocks)}


def p(*content):
    return node("paragraph", *content)


def cell(words, kind="tableCell", **attrs):
    return node(kind, p(words), **attrs)


def task(words, state):
    return node("taskItem", words, localId="1", state=state)


IMAGE = node("media", type="file", id="f1", collection="", alt="crash.png")
WRITTEN = {
    "## Steps": node("heading", "Steps", level=2),
    "Run **all** *of* ~~it~~ ``a`b``": p(
        *("Run ", text("all ", "strong"), text("of", "em"), " ", text("it", "strike"), " "),
        text("a`b", "code"),
    ),
    r"snake_case in C:\Users, 1 < 2 \*not bold\*": p(r"snake_case in C:\Users, 1 < 2 *not bold*"),
    "one\n\\# two\n1\\. three": p("one", node("hardBreak"), "# two", node("hardBreak"), "1. three"),
    "重要。次": p(text("重要。", "strong"), "次"),
    r"[docs](https://a.test/x_\(y\)) <https://b.test/>": p(
        text("docs", href="https://a.test/x_(y)"), " ", node("inlineCard", url="https://b.test/")
    ),
    r"[x\]:y](https://a.test/)": p(text("x]:y", "code", href="https://a.test/")),
    "click": p(text("click", href="javascript:alert(1)")),
    "<https://c.test/page>": node("blockCard", url="https://c.test/page"),
    r"@Ada 🎉 :acme: \[AT RISK\] 2026-01-02": p(
        *(node("mention", id="1", text="@Ada"), " ", node("emoji", shortName=":tada:", text="🎉")),
        *(" ", node("emoji", shortName=":acme:"), " ", node("status", text="AT RISK", color="red")),
        *(" ", node("date", timestamp="1767312000000")),
    ),
    "3. a\n   - b\n4. c": node(
        "orderedList",
        node("listItem", p("a"), node("bulletList", node("listItem", p("b")))),
        node("listItem", p("c")),
        order=3,
    ),
    "- [x] a\n  - [ ] b": node(
        "taskList", task("a", "DONE"), node("taskList", task("b", "TODO"), localId="2"), localId="3"
    ),
    "- Ship": node(
        "decisionList", node("decisionItem", "Ship", localId="1", state="DECIDED"), localId="2"
    ),
    "````python\n  x = '```'\n````": node("codeBlock", "  x = '```'", language="python"),
    "> a\n>\n> b": node("blockquote", p("a"), p("b")),
    "> **Warning**\n>\n> Hot": node("panel", p("Hot"), panelType="warning"),
    "**Logs**\n\nNone": node("expand", p("None"), title="Logs"),
    "(attachment: crash.png)\n\nAt login": node(
        "mediaSingle", IMAGE, node("caption", "At login"), layout="center"
    ),
    "| a | b\\|c |\n| --- | --- |\n| tall | 1 |\n|  | 2<br>3 |": node(
        "table",
        node("tableRow", cell("a", "tableHeader"), cell("b|c", "tableHeader")),
        node("tableRow", cell("tall", rowspan=2), cell("1")),
        node("tableRow", node("tableCell", p("2"), p("3"))),
    ),
}


@pytest.mark.parametrize(("markdown", "block"), WRITTEN.items(), ids=range(len(WRITTEN)))
def test_what_people_write_in_jira_reads_as_markdown(markdown, block):
    assert is_adf(doc(block))
    assert to_markdown(doc(block)) == markdown


def test_a_node_that_is_new_to_us_keeps_its_text():
    future = doc(node("carousel", p("a ", node("sparkle", "b")), node("poll", text="Lunch?")))

    assert to_markdown(future) == "a b\n\nLunch?"


def test_past_the_depth_limit_the_words_and_mentions_remain():
    deep = panels = p("bottom", node("mention", id="7", text="@Ada"))
    for _ in range(5000):
        deep, panels = node("blockquote", deep), node("panel", panels)

    assert to_markdown(doc(deep)) == "> " * MAX_DEPTH + "bottom @Ada"
    assert mentioned_in(doc(panels)) == {"7"}


PIECES = [*"\\`*_~[]()<>&!#|-+=:.\"' a日1", "&amp;", "1. ", "[x] ", "```", "---", "http://a.test"]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
phrases = awkward.map(lambda middle: f"a{middle}z").filter(lambda words: "]:" not in words)
styles = st.sampled_from([(), ("strong",), ("em",), ("strike",), ("code",), ("em", "strong")])
hrefs = st.sampled_from([None, None, "https://a.test/x_(y)?a=1&copy;"])


def styled(words):
    return st.builds(lambda w, marks, href: text(w, *marks, href=href), words, styles, hrefs)


def several(kind, inner, **attrs):
    return st.lists(inner, min_size=1, max_size=3).map(lambda each: node(kind, *each, **attrs))


def lists_of(blocks):
    items = st.builds(lambda a, b: node("listItem", a, *b), lines, st.lists(blocks, max_size=2))
    return several("bulletList", items) | several("orderedList", items, order=7)


lines = st.builds(p, styled(phrases) | awkward.map(str.strip).filter(bool))
code = st.builds(lambda a, b: node("codeBlock", f"{a}\n\n {b}", language="py"), awkward, awkward)
nestable = st.recursive(lines | code, lists_of, max_leaves=4)
rows = st.builds(lambda a, b: node("tableRow", cell(a), cell(b)), styled(phrases), phrases)
documents = st.lists(
    nestable
    | st.just(node("rule"))
    | st.builds(lambda words: node("heading", words, level=3), awkward.map(str.strip).filter(bool))
    | several("blockquote", nestable)
    | several("table", rows)
    | several("taskList", st.builds(task, phrases, st.sampled_from(["TODO", "DONE"])), localId="1"),
    max_size=4,
).map(lambda blocks: doc(*blocks))


def outline(document):
    """Every node, less its made-up id and the order of its marks."""
    return [
        (
            each["type"],
            len(each.get("content", [])),
            each.get("text"),
            sorted(map(str, each.get("marks", []))),
            each.get("attrs", {}) | {"localId": ""},
        )
        for each in walk(document)
    ]


def letters(document):
    return "".join("".join(each.get("text", "") for each in walk(document)).split())


@given(documents)
def test_a_document_comes_back_from_markdown_as_it_was(document):
    assert outline(from_markdown(to_markdown(document))) == outline(document)


@given(st.lists(styled(awkward) | st.just(node("hardBreak")), max_size=6))
@settings(max_examples=300)
def test_no_mix_of_marks_adds_or_loses_a_character(content):
    document = doc(p(*content))

    assert letters(from_markdown(to_markdown(document))) == letters(document)


BLOCKS = [
    "\n",
    "\n\n",
    "> ",
    "- ",
    "- [ ] ",
    "  ",
    "# ",
    "|a|\n|-|\n",
    "![](x)",
    "**`b`**",
    "[c](d)",
]
markdown = st.lists(st.sampled_from(PIECES) | st.sampled_from(BLOCKS), max_size=16).map("".join)


@given(markdown)
@settings(max_examples=200)
def test_any_markdown_becomes_a_document_that_atlassians_schema_accepts(source):
    assert is_adf(from_markdown(source))


@given(markdown.filter(str.strip))
def test_a_quote_in_a_post_is_only_ever_code(quote):
    ours, theirs = from_markdown(Message(Tone.QUESTION, "A question.", quote).markdown)["content"]

    assert (ours, theirs["type"]) == (p("A question."), "codeBlock")
    assert letters(theirs) == "".join(quote.split())
