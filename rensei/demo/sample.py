"""A small repository with one real bug, and the ticket that reports it."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from apps.runner.git import EXECUTABLE, ISOLATED
from apps.runner.sandbox import SYSTEM_PATH

TEST_COMMAND = "python3 -m unittest"
_TITLE = "The last page of results goes missing"
_BODY = "With 25 results and 10 to a page we show 2 pages, so nobody sees the last 5 results."
_FILES = {
    "AGENTS.md": "Keep to the standard library. Every fix comes with a test.\n",
    "paging.py": '''\
def page_count(total, per_page):
    """How many pages it takes to show `total` results."""
    return total // per_page
''',
    "test_paging.py": """\
import unittest

from paging import page_count


class PageCountTest(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)
""",
}


def create(parent: Path) -> Path:
    parent.mkdir(exist_ok=True)
    repository = Path(tempfile.mkdtemp(prefix="paging-", dir=parent))
    for name, text in _FILES.items():
        (repository / name).write_text(text)
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Count pages"]):
        command = [EXECUTABLE, *arguments]
        subprocess.run(command, cwd=repository, env=ISOLATED, check=True, capture_output=True)
    return repository


def order(repository: Path, *, model_url: str) -> dict[str, Any]:
    return {
        "title": _TITLE,
        "body": _BODY,
        "repository": str(repository),
        "test_command": TEST_COMMAND,
        "toolchain": {"variables": {"PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}"}},
        "model": {"provider": "local", "model": "scripted", "base_url": model_url},
    }
