from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.integrations.asana.richtext import MAX_DEPTH, RichText, written
from apps.integrations.messages import Message, Tone

ADA = '<a href="https://app.asana.com/0/1" data-asana-type="user" data-asana-gid="7">@Ada</a>'
WRITTEN = {
    "<h1>Why</h1>It <strong>breaks </strong>on\n<em>a</em> &amp; <s>b</s> <u>c</u><hr/>": (
        "# Why\n\nIt **breaks** on\n*a* & ~~b~~ c\n\n---"
    ),
    "<code>a`b</code><pre>  x &lt; ```\n\ny</pre>": "`` a`b ``\n\n````\n  x < ```\n\ny\n````",
    "<ol><li>a<ul><li>b</li></ul></li><ol><li>c</li></ol><li>d</li></ol>": (
        "1. a\n   - b\n   1. c\n2. d"
    ),
    "<blockquote>a\n\nb</blockquote>c": "> a\n>\n> b\n\nc",
    "<table><tr><td>a</td><td>b|c</td></tr><tr><td>1\n2</td><td/></tr></table>": (
        "| a | b\\|c |\n| --- | --- |\n| 1<br>2 |  |"
    ),
    f'{ADA} <a href="https://a.test/">docs</a> <a href="https://b.test/">https://b.test/</a>': (
        "@Ada [docs](<https://a.test/>) <https://b.test/>"
    ),
    '<img alt="crash.png"/> <sparkle>new</sparkle>': "(attachment: crash.png) new",
}


@pytest.mark.parametrize(("markup", "markdown"), WRITTEN.items(), ids=range(len(WRITTEN)))
def test_what_people_write_in_asana_reads_as_markdown(markup, markdown):
    assert RichText(f"<body>{markup}</body>").markdown == markdown


def test_past_the_depth_limit_the_words_and_mentions_remain():
    deep = RichText(f"<body>{'<blockquote>' * 5000}{ADA}{'</blockquote>' * 5000}after</body>")

    assert deep.markdown == "> " * (MAX_DEPTH - 1) + "@Ada\n\nafter"
    assert RichText("<em>" * 5000 + ADA).mentioned == {"7"}


PIECES = [*"<>&\"' \n\x00\x0b\uffff日", "</pre>", "]]>", "&amp;", "https://app.asana.com/0/7", ADA]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_quote_in_a_post_is_only_ever_text(quote):
    message = Message(Tone.QUESTION, "a < b", f"a{quote}z", (("Run", 'http://a.test/?"&'),))

    pre, link, marker = ElementTree.fromstring(written(message, marker="m"))

    assert (pre.tag, len(pre), link.get("href"), marker.text) == (
        "pre",
        0,
        'http://a.test/?"&',
        "m",
    )
    assert pre.text.replace("\u2060", "") == message.quoted.replace("\uffff", "")
    assert "://" not in pre.text


def test_a_quoted_mention_names_nobody():
    first, second = (f'<a data-asana-type="user" data-asana-gid="{gid}">@A</a>' for gid in "78")

    assert RichText(f"<body><blockquote>{first}</blockquote>{second}</body>").mentioned == {"8"}
