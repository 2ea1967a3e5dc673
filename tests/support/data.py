"""Outside data that lies beside the repository, and is never copied into it."""

import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "data"


def shared_file(name):
    """Without it a test is skipped, except in CI, where a skip would pass for a check."""
    if not (path := FOLDER / name).exists():
        reason = f"This test needs ../shared/data/{name}, beside the repository."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return path
