"""One role in the foreground, for an orchestrator to supervise."""
