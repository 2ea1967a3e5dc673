"""The wiring: settings, URLs, the command line, and the stack that `rensei up` runs."""
