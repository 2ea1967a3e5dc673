"""Each case is a file, and the files that its imports lead to."""

import grimp
import pytest

from apps.codeintel.graph import Graph
from apps.codeintel.index import Index
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.languages import language_of
from tests.test_docs import ROOT


def graph_of(files):
    contents = {path: text.encode() for path, text in files.items()}
    sources = [IndexedFile(path, contents[path], Index()) for path in files if language_of(path)]
    return Graph.of(sources, contents)


def reached(files, path, text):
    found = graph_of(files | {path: text}).resolved(path)
    return " ".join(sorted({f"{to}:{each.when}".removesuffix(":load") for each, to in found}))


def empty(paths):
    return dict.fromkeys(paths.split(), "")


PYTHON = empty("""
    src/shop/__init__.py src/shop/tax.py src/shop/json.py src/shop/pay/__init__.py
    src/shop/redis.py src/shop/loose/coin.py scripts/helper.py
    api/pyproject.toml api/app/db.py worker/pyproject.toml worker/app/db.py
""")
CARD = "src/shop/pay/card.py"


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (CARD, "from .. import tax", "src/shop/tax.py"),
        (CARD, "from ..tax import *", "src/shop/tax.py"),
        (CARD, "from . import LIMIT", "src/shop/pay/__init__.py"),
        (CARD, "from ...... import tax", ""),
        (CARD, "\ufeffimport shop.loose.coin as c\r\n", "src/shop/loose/coin.py"),
        (CARD, "from shop import tax, VERSION", "src/shop/__init__.py src/shop/tax.py"),
        ("src/shop/a.py", "import json, redis, tax", ""),
        ("src/shop/loose/a.py", "import coin", ""),
        ("tests/test_a.py", "from shop.tax import rate", "src/shop/tax.py"),
        ("scripts/run.py", "import helper", "scripts/helper.py"),
        ("worker/app/jobs/a.py", "from app import db", "worker/app/db.py"),
        (CARD, "if t.TYPE_CHECKING:\n    import shop.tax", "src/shop/tax.py:types"),
        (CARD, "if TYPE_CHECKING: pass\nelse:\n    import shop.tax", "src/shop/tax.py"),
        (CARD, "if not TYPE_CHECKING:\n    import shop.tax", "src/shop/tax.py"),
        (CARD, "class A:\n    def f():\n        import shop.tax", "src/shop/tax.py:call"),
        (CARD, "if __name__ == '__main__':\n    import shop.tax", "src/shop/tax.py:call"),
        (CARD, "class A:\n    import shop.tax", "src/shop/tax.py"),
        (CARD, "# import shop.tax\n'import shop.tax'", ""),
    ],
)
def test_python(path, text, expected):
    assert reached(PYTHON, path, text) == expected


SCRIPT = empty("""
    web/src/a.ts web/src/ui/index.tsx web/src/ui.js web/src/old.cjs web/lib/b.ts
    kit/src/index.ts kit/src/icons/x.ts
""") | {
    "tsconfig.base.json": '{"compilerOptions": {"paths": {"~/*": ["web/lib/*"]}}}',
    "web/tsconfig.json": '\ufeff{ // Ours.\n "extends": "../tsconfig.base", /* None. */ }',
    "web/tsconfig.app.json": '{"compilerOptions": {"baseUrl": "src", "paths": {"@/*": ["*"],}}}',
    "web/package.json": '{"imports": {"#old": {"node": "./src/old.cjs"}}}',
    "kit/package.json": """{"name": "@acme/kit", "exports":
        {".": {"import": "./dist/index.js"}, "./i/*": "./src/icons/*.ts"}}""",
    "odd/package.json": '{"name": ["x"], "exports": 3',
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import { a } from './a.js'", "web/src/a.ts"),
        ("import './ui/'", "web/src/ui/index.tsx"),
        ("import './ui'", "web/src/ui.js"),
        ("export * from './a'", "web/src/a.ts"),
        ("export { a as b } from '@/a'", "web/src/a.ts"),
        ("import a from 'a'", "web/src/a.ts"),
        ("import b from '~/b'", "web/lib/b.ts"),
        ("import '#old'", "web/src/old.cjs"),
        ("import '@acme/kit'; import '@acme/kit/i/x'", "kit/src/icons/x.ts kit/src/index.ts"),
        ("import 'react'; import '../../../a'; require(a); other('./a')", ""),
        ("import a = require('./a')", "web/src/a.ts"),
        ("module.exports = require('./old.cjs').x", "web/src/old.cjs"),
        ("function f() { const { a } = require('./a') }", "web/src/a.ts:call"),
        ("const page = import('./a')", "web/src/a.ts:call"),
        ("import type A from './a'", "web/src/a.ts:types"),
        ("import { type A } from './a'; export type { B } from './a'", "web/src/a.ts:types"),
        ("let a: import('./a').A", "web/src/a.ts:types"),
        ("import { type A, b } from './a'", "web/src/a.ts web/src/a.ts:types"),
    ],
)
def test_javascript_and_typescript(text, expected):
    assert reached(SCRIPT, "web/src/main.ts", text) == expected


GO = empty("db/a.go db/b.go db/a_test.go fmt/f.go root.go tools/gen/g.go") | {
    "go.mod": "// Ours.\r\nmodule example.com/shop/v2\r\n",
    "tools/go.mod": 'module "example.com/tools"',
}


@pytest.mark.parametrize(
    ("imported", "expected"),
    [
        ('d "example.com/shop/v2/db"', "db/a.go db/b.go"),
        ('_ "example.com/shop/v2"', "root.go"),
        ('"example.com/tools/gen"', "tools/gen/g.go"),
        ('"fmt"\n"example.com/other/db"\n"example.com/shop/v22/db"', ""),
    ],
)
def test_go(imported, expected):
    assert reached(GO, "cmd/main.go", f"package main\nimport (\n{imported}\n)") == expected


RUST = empty("""
    src/lib.rs src/db.rs src/db/pool.rs src/web/mod.rs src/web/routes.rs money/src/lib.rs
    money/src/coin.rs
""") | {"Cargo.toml": '[package]\nname = "shop"', "money/Cargo.toml": 'package.name = "my-money"'}


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("src/a.rs", "use crate::{db::pool::Pool, Error};", "src/db/pool.rs src/lib.rs"),
        ("src/db/a.rs", "use super::*;", "src/db.rs"),
        ("src/db/a.rs", "use super::super::web::{self};", "src/web/mod.rs"),
        ("src/web/mod.rs", "mod routes; pub use routes::Home;", "src/web/routes.rs"),
        ("src/a.rs", "use my_money::coin::Coin; use std::db;", "money/src/coin.rs"),
        ("src/a.rs", "fn f() -> crate::db::Row { todo!() }", "src/db.rs"),
        ("src/db/a.rs", "mod inner { use super::*; pub(super) fn f() {} }", ""),
        ("src/db/a.rs", "mod inner { use super::super::pool; }", "src/db/pool.rs"),
        ("src/a.rs", "#[cfg(test)]\nmod tests { use crate::db; }", "src/db.rs:tests"),
        ("src/bin/tool.rs", "use crate::db; use shop::web;", "src/web/mod.rs"),
    ],
)
def test_rust(path, text, expected):
    assert reached(RUST, path, text) == expected


JAVA = empty("m/java/co/db/Pool.java m/java/co/db/Row.java m/java/co/web/Page.java")


@pytest.mark.parametrize(
    ("imports", "body", "expected"),
    [
        ("import co.db.Pool;", "", "db/Pool"),
        ("import co.db.Pool.Lease;", "", "db/Pool"),
        ("import static co.db.Pool.*;", "", "db/Pool"),
        ("import co.db.*;", "Row row;", "db/Row"),
        ("", "int n = Page.count();", "web/Page"),
        ("", "co.db.Row row;", "db/Row"),
        ("import org.other.Page; import org.db.Pool;", "Page page;", ""),
    ],
)
def test_java(imports, body, expected):
    text = f"package co.web;\n{imports}\nclass A {{ {body} }}"

    found = reached(JAVA, "m/java/co/web/A.java", text)

    assert found == (expected and f"m/java/co/{expected}.java")


def test_a_package_of_ours_has_the_links_that_import_linter_finds():
    paths = [str(each.relative_to(ROOT)) for each in ROOT.glob("rensei/**/*.py")]
    graph = graph_of({path: (ROOT / path).read_text() for path in paths})
    theirs = grimp.build_graph("rensei", cache_dir=None)

    def module(path):
        return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    ours = {(module(path), module(to)) for path in paths for _, to in graph.resolved(path)}
    links = {(a, b) for a in theirs.modules for b in theirs.find_modules_directly_imported_by(a)}

    assert len(links) > 100
    assert {each for each in ours if each[0] in theirs.modules} == links
