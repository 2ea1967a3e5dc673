from tests.console.conftest import chromium, tab  # noqa: F401
