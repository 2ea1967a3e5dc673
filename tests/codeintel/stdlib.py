"""Compares entities with `ast`. `python -m tests.codeintel.stdlib` does the whole library."""

import ast
import sys
import sysconfig
import warnings
from pathlib import Path

from apps.codeintel.entities import entities_in

ROOT = Path(sysconfig.get_path("stdlib"))


def files():
    return sorted(path for path in ROOT.rglob("*.py") if "site-packages" not in path.parts)


def according_to_ast(source):
    """None, for the files that are there to be rejected."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_defined_in(ast.parse(source), (), "module"))
    except (SyntaxError, ValueError):
        return None


def _defined_in(node, path, within):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _defined_in(child, path, within)
            continue
        kind = "method" if within == "class" else "function"
        kind = "class" if isinstance(child, ast.ClassDef) else kind
        start = min(each.lineno for each in (child, *child.decorator_list))
        yield f"{kind}:{'.'.join((*path, child.name))}", start, child.end_lineno
        yield from _defined_in(child, (*path, child.name), kind)


def according_to_us(path, source):
    return [
        (each.name.partition("@")[0], each.start_line, each.end_line)
        for each in entities_in(path, source)
    ]


def main():
    compared = entities = differing = 0
    for path in files():
        if (expected := according_to_ast(source := path.read_bytes())) is not None:
            compared, entities = compared + 1, entities + len(expected)
            if (found := according_to_us(path, source)) != expected:
                differing += 1
                print(path, sorted(set(found) ^ set(expected))[:6])
    print(f"{compared:,} files, {entities:,} entities; {differing} files differ.")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
