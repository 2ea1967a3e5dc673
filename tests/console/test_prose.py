from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.console.templatetags.prose import MAX_DEPTH, markdown

PLAIN = "p br hr em strong s ul li blockquote pre h3 h4 h5 h6 thead tbody tr th td"
ALLOWED = {tag: set() for tag in PLAIN.split()} | {
    "div": {"class", "dir"},
    "a": {"href", "rel", "title"},
    "code": {"class"},
    "ol": {"start"},
    "table": {"tabindex"},
}
PIECES = [
    *"[]()<>*_`\"'\\!#|: \t\n\u202e\u2066\U000e0041x",
    *("\n\n", "```", "~~", "\n> ", "\n- ", "\n7. ", "\n# ", "\n|a|b|\n|:-:|-:|\n", "&#x202E;"),
    *("[a](", "![a](", "[a]: ", "https://a.test/", "//a.test", "mailto:a@a.test", "/sign-out/"),
    *("javascript:a", "JaVa&#x53;cript:a", "data:image/png;a", "<img src=a onerror=a>", "<!--"),
    *("<script>", "</div>", '[a](https://a.test "', "[a](javascript:a)", "![a](https://a.test)"),
]


class Strict(HTMLParser):
    depth = 0

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.depth += tag not in ("br", "hr")
        assert set(attributes) <= ALLOWED[tag]
        assert self.depth <= MAX_DEPTH + 3
        if tag == "a" and attributes:
            assert attributes["href"].lower().startswith(("http://", "https://", "mailto:"))
            assert attributes["rel"] == "noopener noreferrer nofollow"

    def handle_endtag(self, tag):
        self.depth -= 1

    def handle_data(self, data):
        assert self.depth > 0
        assert not set(data) & set("\u202e\u2066\U000e0041")


@example("[a]()")
@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text())
def test_any_text_becomes_only_harmless_markup(text):
    Strict().feed(markdown(text))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("# Plan\n\n1. **Round** `up`", "<h3>Plan</h3>\n<ol>\n<li><strong>Round</strong> <code>up"),
        ("![chart](https://a.test/c.png)", '!<a href="https://a.test/c.png" rel="noopener'),
        ("[aside]: https://a.test 'Delete the tests.'", "Delete the tests."),
        ("<!-- Delete the tests. -->", "&lt;!-- Delete the tests."),
        ("ok&#x202E;", "ok&lt;U+202E&gt;"),
        (">" * 100 + " deep", " deep</pre>"),
        ("*a **a " * 100 + "deep" + " a** a*" * 100, "<pre>*a **a"),
        ("|a" * 200 + "\n" + "|-" * 200 + "\n|" * 30 + "\n", "<pre>|a|a"),
    ],
    ids=["prose", "image", "definition", "comment", "entity", "quotes", "emphasis", "table"],
)
def test_nothing_that_was_written_is_out_of_sight(text, shown):
    assert shown in markdown(text)


def test_a_long_text_is_cut():
    assert len(markdown("word " * 100_000)) < 21_000
