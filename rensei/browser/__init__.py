"""The packages that pages load. They are pinned here, and fetched once into the cache."""

from pathlib import Path

from apps.core.text import digest
from rensei.home import cache_folder

PINS = [Path(__file__).with_name(name) for name in ("package.json", "package-lock.json")]
SERVED = [
    "@dagrejs/dagre/dist/dagre.esm.js",
    "@dagrejs/dagre/dist/dagre.esm.js.LEGAL.txt",
    "@xterm/addon-fit/lib/addon-fit.mjs",
    "@xterm/xterm/css/xterm.css",
    "@xterm/xterm/lib/xterm.mjs",
    "asciinema-player/dist/bundle/asciinema-player.css",
    "asciinema-player/dist/bundle/asciinema-player.min.js",
    "htmx.org/dist/htmx.min.js",
]
"""Each is served as /static/vendor/ and its own name."""


def folder() -> Path:
    """It appears whole or not at all."""
    return cache_folder() / f"browser-{digest(PINS[1].read_text() + ' '.join(SERVED))[:8]}"
