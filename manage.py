#!/usr/bin/env python
"""Django's command line, pointed at the stack that runs in RENSEI_HOME."""

import sys

if __name__ == "__main__":
    from django.core.management import execute_from_command_line

    import celery_app  # noqa: F401 (it names the settings, and events are sent through it)

    execute_from_command_line(sys.argv)
