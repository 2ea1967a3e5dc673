"""Real pages in a real browser, at the three sizes that the console is made for."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.support.packages import npm_file

_TOUCH = {"has_touch": True, "is_mobile": True, "device_scale_factor": 2}
DEVICES = {
    "desktop": {"viewport": {"width": 1360, "height": 820}},
    "ipad": {"viewport": {"width": 820, "height": 1106}, **_TOUCH},
    "iphone": {"viewport": {"width": 390, "height": 664}, **_TOUCH},
}
_STAYS_AT_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
_SERIOUS_FINDINGS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))
"""
_PATIENCE_MS = 60_000

expect.set_options(timeout=_PATIENCE_MS)


def launch(playwright, *options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH. Install your system's `chromium` package."
    return playwright.chromium.launch(executable_path=program, args=[*_STAYS_AT_HOME, *options])


class Tab:
    """A Playwright page on a device of its own. It keeps whatever the browser complained of."""

    def __init__(self, chromium, url, device, **options):
        self.device, self.complaints = device, []
        self.context = chromium.new_context(base_url=url, **DEVICES[device], **options)
        self.context.set_default_timeout(_PATIENCE_MS)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("console", self._note)

    def __getattr__(self, name):
        return getattr(self.page, name)

    def _note(self, message):
        if message.type == "error":
            self.complaints.append(f"{message.text} {message.location['url']}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name)

    def inspect(self, name):
        """No complaint, sideways scroll or serious finding. PYTEST_SCREENSHOTS keeps pictures."""
        if folder := os.environ.get("PYTEST_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder, f"{name}-{self.device}-{scheme}.png"))
        # One size in three is checked in the dark.
        self.page.emulate_media(color_scheme="dark" if self.device == "ipad" else "light")
        assert self.complaints == []
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"]
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(npm_file("axe-core", "4.14.1", "axe.min.js").read_text())
        assert self.page.evaluate(_SERIOUS_FINDINGS) == []
        self.complaints.clear()  # axe fetches style sheets and tries things that pages may not.
