import codecs

import pytest

from apps.codeintel.edits import edited
from apps.codeintel.entities import changed_between, entities_in, find
from apps.codeintel.errors import EditRefused
from tests.codeintel.samples import SAMPLES

# For each sample: a function or method, a statement, and a new entity to put beside it.
TRIALS = {
    "cart.py": ("method:Cart.add", "log('é')", "def new(self):\n    pass"),
    "cart.jsx": ("method:Cart.add", "log('é');", "fresh() {\n  log();\n}"),
    "cart.ts": ("method:Cart.add", "log('é');", "fresh(): void {\n  log();\n}"),
    "cart.tsx": ("function:Row", "log('é');", "const Cell = () => <td />;"),
    "cart.go": ("method:Cart.Add", 'log("é")', "func fresh() {\n\tlog()\n}"),
    "cart.rs": ("method:Cart.total", 'log("é");', "fn fresh() {\n    log();\n}"),
    "Cart.java": ("method:Cart.add@(Item)", 'log("é");', "void fresh() {\n    log();\n}"),
}
WAYS_OF_SAVING = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no final newline": lambda text: text.removesuffix("\n").encode(),
}


def edit(path, source, *arguments, **options):
    return edited(path, source.encode(), *arguments, **options).decode()


def refusal(path, source, *arguments, **options):
    with pytest.raises(EditRefused) as refused:
        edit(path, source, *arguments, **options)
    return refused.value


@pytest.mark.parametrize("path", SAMPLES)
def test_any_entity_replaced_by_its_own_text_is_as_it_was_and_any_can_be_deleted(path):
    source = SAMPLES[path].encode()
    for each in entities_in(path, source):
        assert edited(path, source, each.name, "replace", each.text) == source, each.name
        changes = changed_between(path, source, edited(path, source, each.name, "delete"))
        assert (bool(changes.removed), changes.created) == (True, ()), each.name


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize("path", SAMPLES)
def test_a_file_stays_as_its_editor_saved_it(path, way):
    saved, (entity, statement, neighbour) = WAYS_OF_SAVING[way], TRIALS[path]
    last = entities_in(path, SAMPLES[path].encode())[-1].name
    for arguments in [
        (entity, "insert_at_start", statement),
        (entity, "insert_at_end", statement),
        (entity, "insert_before", neighbour),
        (entity, "insert_after", neighbour.replace("\n", "\r\n")),
        (entity, "replace", neighbour),
        (last, "delete"),
    ]:
        plain = edit(path, SAMPLES[path], *arguments)
        assert plain != SAMPLES[path]
        assert edited(path, saved(SAMPLES[path]), *arguments) == saved(plain), arguments


@pytest.mark.parametrize(
    ("path", "entity", "operation", "content", "before", "after"),
    [
        ("cart.py", "class:Cart", "insert_at_start", "x = 1", 'cart."""\n', "    x = 1\n"),
        (
            "cart.py",
            "method:Cart.total@setter",
            "insert_at_end",
            "f()",
            "rounded.\n",
            "        f()\n",
        ),
        (
            "cart.py",
            "method:Cart.total@getter",
            "insert_before",
            "x = 1",
            'cart."""\n\n',
            "    x = 1\n\n",
        ),
        ("cart.py", "function:größe", "insert_before", "@cache", "int(text)\n\n\n", "@cache\n"),
        (
            "cart.py",
            "function:größe",
            "insert_after",
            "  def f():\n    g()",
            '"大"\n',
            "\n\ndef f():\n  g()\n",
        ),
        (
            "cart.jsx",
            "method:api.get",
            "insert_after",
            "post() {}",
            "get() {},\n",
            "  post() {},\n",
        ),
        (
            "cart.jsx",
            "method:api.put",
            "insert_after",
            "post() {}",
            "async () => {}",
            ",\n  post() {}",
        ),
        ("cart.ts", "method:Cart.add", "insert_before", "x = 1;", "class Cart {\n", "  x = 1;\n\n"),
        ("cart.ts", "method:Cart.add", "insert_at_end", "f();", "): void {\n", "    f();\n"),
        ("cart.go", "class:Cart", "insert_at_end", "n int", "[]T\n", "\tn int\n"),
        (
            "cart.go",
            "method:Cart.Add",
            "insert_at_start",
            "if x {\n    f()\n}",
            "(item T) {\n",
            "\tif x {\n\t\tf()\n\t}\n",
        ),
        ("cart.rs", "method:Cart.total", "insert_at_end", "f();", "-> u32 {\n", "        f();\n"),
        (
            "cart.rs",
            "method:Cart.total",
            "insert_before",
            "fn f() {}",
            "impl Cart {\n",
            "    fn f() {}\n\n",
        ),
        (
            "Cart.java",
            "method:Cart.Cart",
            "insert_at_start",
            "if (x) {\n\tf();\n}",
            "super();\n",
            "        if (x) {\n            f();\n        }\n",
        ),
        ("cart.py", "imports", "insert_at_start", "import abc", 'Carts."""\n', "import abc\n"),
        (
            "cart.py",
            "imports",
            "insert_at_end",
            "import re, os\nimport os",
            "import overload\n",
            "import re\n",
        ),
        ("cart.py", "module", "insert_at_start", "TAX = 2", "import overload\n", "\nTAX = 2\n"),
        ("cart.py", "module", "insert_at_end", "def f(): ...", '"大"\n', "\n\ndef f(): ...\n"),
        (
            "cart.jsx",
            "imports",
            "insert_at_start",
            "import { memo, use } from 'react';",
            'strict";\n',
            "import { use } from 'react';\n",
        ),
        ("cart.jsx", "imports", "insert_at_end", "import 'x';", '"path");\n', "import 'x';\n"),
        (
            "cart.go",
            "imports",
            "insert_at_end",
            'import "fmt"\nimport "os"',
            '"math"\n)\n',
            'import "os"\n',
        ),
        (
            "cart.rs",
            "imports",
            "insert_at_start",
            "use std::{fmt, io};",
            "Carts.\n",
            "use std::{io};\n",
        ),
        (
            "Cart.java",
            "imports",
            "insert_at_end",
            "import java.util.List;\nimport a.*;",
            "util.List;\n",
            "import a.*;\n",
        ),
    ],
)
def test_an_insertion_lands_in_its_place(path, entity, operation, content, before, after):
    assert SAMPLES[path].count(before) == 1

    found = edit(path, SAMPLES[path], entity, operation, content)

    assert found == SAMPLES[path].replace(before, before + after)


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", "def f(): return 1\n", "def f():\n    g()\n    return 1\n"),
        ("a.py", "def f(): 'Doc'; x\n", "def f():\n    'Doc';\n    g()\n    x\n"),
        ("a.py", "def f():  # Why.\n\t# X.\n\tx\n", "def f():  # Why.\n\tg()\n\t# X.\n\tx\n"),
        ("a.js", "function f() {}\n", "function f() {\n  g()\n}\n"),
        ("a.js", "function f() { 'use strict' }\n", "function f() {\n  'use strict'\n  g()\n}\n"),
        ("a.js", "const f = x => ({ x });\n", "const f = x => {\n  g()\n  return ({ x });\n};\n"),
        ("a.go", "func f() { x() }\n", "func f() {\n\tg()\n\tx()\n}\n"),
        ("a.go", "func f() { /* No. */ }\n", "func f() {\n\tg()\n\t/* No. */\n}\n"),
    ],
)
def test_a_short_body_is_opened_up(path, source, expected):
    assert edit(path, source, "function:f", "insert_at_start", "g()") == expected


@pytest.mark.parametrize(
    ("path", "entity", "content"),
    [
        ("cart.py", "method:Cart.add", 'x = f"""a\n  b {c}\n\n\td\n"""'),
        ("cart.py", "method:Cart.add", "x = 'a\\\nb'"),
        ("cart.jsx", "method:Cart.add", "x = `a\n  ${b}\nc`;"),
        ("cart.tsx", "function:Row", 'x = <a title="a\n  b" />;'),
        ("cart.go", "method:Cart.Add", "x = `a\n    b\n`"),
        ("cart.rs", "method:Cart.total", 'f("a\n b", r#"c\nd"#);'),
        ("Cart.java", "method:Cart.Cart", 'x = """\n  a\nb""";'),
    ],
)
def test_the_inside_of_a_string_is_not_indented(path, entity, content):
    assert content in edit(path, SAMPLES[path], entity, "insert_at_start", content)


def test_comments_stay_through_a_replacement_and_go_with_a_deletion():
    source = (
        "#!/bin/python\ndef e(): ...\n\n# Apart.\n\n# Old.\n@d\ndef f(): ...  # End.\n\nx = 1\n"
    )

    def ending(*arguments):
        return edit("a.py", source, "function:f", *arguments).partition("Apart.\n\n")[2]

    assert ending("replace", "def g(): ...") == "# Old.\ndef g(): ...\n\nx = 1\n"
    assert ending("replace", "# New.\ndef f(): ...") == "# New.\ndef f(): ...\n\nx = 1\n"
    assert ending("delete") == "x = 1\n"
    assert edit("a.py", source, "function:e", "delete").startswith("#!/bin/python\n\n# Apart.")
    assert "In cents" not in edit("a.rs", SAMPLES["cart.rs"], "method:Cart.total", "delete")
    assert (
        edit("a.py", "class A:\n  def f(): ...\n", "method:A.f", "delete") == "class A:\n  pass\n"
    )


def test_imports_and_a_constant_are_all_kept_in_any_order():
    source = '"""Doc."""\nfrom __future__ import annotations\n\n\n# Why.\ndef f(): ...\n'
    for entity, content in [
        ("module", "LIMIT = 3"),
        ("imports", "import os"),
        ("imports", "import re"),
        ("imports", "import os"),
    ]:
        source = edit("a.py", source, entity, "insert_at_start", content)

    assert "annotations\n\nimport re\nimport os\n\nLIMIT = 3\n\n\n# Why." in source
    assert (
        refusal("a.py", source, "module", "insert_at_end", "LIMIT = 4").code == "duplicate_entity"
    )
    assert edit("a.py", "", "imports", "insert_at_end", "import os") == "import os\n"


def test_a_declared_encoding_is_kept_and_other_bytes_pass_through():
    declared = "# coding: latin-1\ndef é():\n    'ü'\n"
    unknown = "// ü\nfunction f() {}\n".encode("latin-1")

    found = edited("a.py", declared.encode("latin-1"), "function:é", "insert_at_end", "'ñ'")

    assert found == f"{declared}    'ñ'\n".encode("latin-1")
    assert edited("a.js", unknown, "function:f", "replace", "f();") == b"// \xfc\nf();\n"
    with pytest.raises(EditRefused, match="which has no '大'"):
        edited("a.py", declared.encode("latin-1"), "function:é", "insert_at_end", "'大'")
    with pytest.raises(EditRefused, match="only ASCII"):
        edited("a.js", unknown, "function:f", "insert_at_end", "'ñ'")


@pytest.mark.parametrize("path", SAMPLES)
def test_a_broken_parse_a_duplicate_and_a_stale_version_are_refused(path):
    entity, statement, neighbour = TRIALS[path]
    version = find(path, SAMPLES[path].encode(), entity).version
    grown = edit(path, SAMPLES[path], entity, "insert_after", neighbour)
    changed = edit(path, grown, entity, "insert_at_start", statement, expected_version=version)

    assert refusal(path, grown, entity, "insert_at_end", "f((;").code == "broken_parse"
    assert refusal(path, grown, entity, "insert_before", neighbour).code == "duplicate_entity"
    assert (
        refusal(path, changed, entity, "delete", expected_version=version).code == "entity_changed"
    )


@pytest.mark.parametrize(
    ("path", "entity", "operation", "content", "code"),
    [
        ("cart.py", "function:größe", "insert_at_end", "print 'x'", "broken_parse"),
        ("cart.py", "class:Cart", "insert_at_end", "return 1", "broken_parse"),
        ("cart.py", "method:Cart.add", "insert_at_end", "        x\n    y", "broken_parse"),
        ("cart.go", "method:Cart.Add", "insert_at_end", "}\nfunc g() {", "broken_parse"),
        ("Cart.java", "method:Cart.Cart", "insert_before", "/*", "broken_parse"),
        ("cart.py", "class:Cart", "insert_at_end", "def total(self): ...", "duplicate_entity"),
        ("cart.py", "module", "insert_at_start", "def Cart(): ...", "duplicate_entity"),
        ("cart.rs", "module", "insert_at_end", "impl Cart { fn total() {} }", "duplicate_entity"),
        ("Cart.java", "class:Cart", "insert_at_end", "void add(Item i) {}", "duplicate_entity"),
        ("cart.ts", "imports", "insert_at_end", "import { Money } from 'm';", "duplicate_entity"),
        ("cart.ts", "function:parse@1", "insert_at_end", "f();", "no_body"),
        ("cart.py", "imports", "delete", "", "bad_operation"),
        ("cart.py", "class:Cart", "append", "x", "bad_operation"),
        ("cart.py", "class:Cart", "replace", " \n", "bad_content"),
        ("cart.py", "class:Cart", "delete", "x", "bad_content"),
    ],
)
def test_other_refusals(path, entity, operation, content, code):
    assert refusal(path, SAMPLES[path], entity, operation, content).code == code


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("cart.py", "@overload\ndef parse(text: bytes) -> int: ..."),
        ("cart.py", "if os.name == 'nt':\n    def f(): ...\nelse:\n    def f(): ..."),
        ("cart.ts", "export function parse(text: number): number;"),
        ("cart.go", "func init() {}"),
        ("cart.rs", "#[cfg(unix)]\nfn f() {}\n#[cfg(windows)]\nfn f() {}"),
        ("cart.rs", "impl Priced for Cart { fn total() {} }"),
    ],
)
def test_overloads_and_alternatives_are_no_duplicates(path, content):
    assert edit(path, SAMPLES[path], "module", "insert_at_end", content).endswith(f"{content}\n")


def test_a_broken_file_can_be_edited_and_repaired_but_not_broken_further():
    broken = "def f():\n    x = = 1\n\n\ndef g():\n    pass\n\n\ndef h():\n    y = = 2\n"

    assert "pass\n    z()" in edit("a.py", broken, "function:g", "insert_at_end", "z()")
    for content in ("z = = 3", "break"):
        assert (
            refusal("a.py", broken, "function:g", "insert_at_end", content).code == "broken_parse"
        )
    for name in "fh":
        broken = edit("a.py", broken, f"function:{name}", "replace", f"def {name}(): ...")
    compile(broken, "a.py", "exec")
    script = "function f() { x = = 1 }\nfunction g() {}\n"
    assert "z()" in edit("a.js", script, "function:g", "insert_at_end", "z()")
    assert "= =" not in edit("a.js", script, "function:f", "replace", "function f() {}")


@pytest.mark.parametrize(
    ("path", "broken", "rest", "repaired"),
    [
        ("a.py", "def f():\n    x = (1", "\n\n# G.\ndef g(): pass\n", "def f(): pass"),
        ("a.py", "def f():\n    x = [1,", "\nY = 2\nZ = [3]\n", "def f(): pass"),
        ("a.go", "func f() {\n\tif x {\n}", "\n\nvar y = 2\n", "func f() {}"),
    ],
)
def test_repairing_an_unclosed_bracket_spares_what_follows(path, broken, rest, repaired):
    assert edit(path, broken + rest, "function:f", "replace", repaired) == repaired + rest


def test_a_method_that_lacks_a_brace_does_not_take_that_of_its_class():
    source = "class A {\n  void f() {\n    if (x) {\n  }\n\n  /**\n   * G.\n   */\n  int g;\n}\n"

    found = edit("A.java", source, "method:A.f", "replace", "void f() {\n}")

    assert found == source.replace("    if (x) {\n", "")
    assert refusal("A.java", source, "method:A.f", "insert_at_end", "g();").code == "broken_parse"


def test_one_of_several_in_a_declaration_is_deleted_with_its_comma():
    source = "const a = () => 1, b = () => 2;"

    assert edit("a.js", source, "function:a", "delete") == "const b = () => 2;"
    assert edit("a.js", source, "function:b", "delete") == "const a = () => 1;"


def test_javascript_without_semicolons_keeps_its_statements_apart():
    guarded = "const x = y\nconst f = () => 1\n;[1].forEach(g)\n"
    swap = "function f() {\n  [a, b] = [b, a]\n}\n"

    replaced = edit("a.js", guarded, "function:f", "replace", "const f = () => 2")
    assert replaced == guarded.replace("=> 1", "=> 2")
    assert edit("a.js", guarded, "function:f", "delete") == "const x = y\n;[1].forEach(g)\n"
    joined = refusal("a.js", swap, "function:f", "insert_at_start", "const n = count")
    assert "semicolon" in joined.message


@pytest.mark.parametrize(
    ("path", "source", "change", "expected"),
    [
        (
            "a.py",
            "def f(x):\n    if x:\n        a()\n",
            ("function:f", "insert_at_end", "# always\n    b()"),
            "def f(x):\n    if x:\n        a()\n    # always\n    b()\n",
        ),
        (
            "a.ts",
            "// @ts-nocheck\nfunction f() {}\nlet a;\n",
            ("function:f", "delete"),
            "// @ts-nocheck\nlet a;\n",
        ),
        (
            "a.js",
            "const o = {\n  b() {} // about b\n};\n",
            ("method:o.b", "insert_after", "c() {}"),
            "const o = {\n  b() {}, // about b\n  c() {}\n};\n",
        ),
    ],
)
def test_a_comment_does_not_lead_an_edit_astray(path, source, change, expected):
    assert edit(path, source, *change) == expected
