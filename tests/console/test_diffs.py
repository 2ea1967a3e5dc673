import html
import re

from apps.console.diffs import MAX_LINES, change_in
from apps.repos.mirror import Diff


def diff_of(name, *lines):
    return f"diff --git a/{name} b/{name}\n@@ -7,2 +9,2 @@\n" + "".join(f"{x}\n" for x in lines)


def files_in(text):
    return change_in(Diff(text, complete=True)).files


def shown(line):
    return html.unescape(re.sub("<[^>]*>", "", line.html))


def test_each_side_is_highlighted_and_what_would_hide_part_of_it_is_spelt_out():
    [file] = files_in(diff_of("a.py", '--- """gone', "+if ok: # <b>\u202e evil\rx", " pass"))

    _, removed, added, kept = file.lines

    assert [(line.number, line.sign, shown(line)) for line in (removed, added, kept)] == [
        (7, "-", '-- """gone'),
        (9, "+", "if ok: # <b><U+202E> evil<U+000D>x"),
        (10, " ", "pass"),
    ]
    assert added.html.startswith('<span class="keyword">if</span>')
    assert kept.html == '<span class="keyword">pass</span>'


def test_a_file_that_would_keep_its_lexer_busy_is_shown_plain():
    endless = "a " * 200_000

    first, second = files_in(diff_of("a.py", "+pass") + diff_of("B.java", "+int b;", f"+{endless}"))

    assert "keyword" in first.lines[1].html
    assert [line.html for line in second.lines[1:]] == ["int b;", endless]


def test_a_very_long_change_is_cut_and_says_so():
    change = change_in(Diff(diff_of("a.txt", *["+"] * MAX_LINES), complete=True))

    assert (change.is_complete, len(change.files[0].lines)) == (False, MAX_LINES - 1)
