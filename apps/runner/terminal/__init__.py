"""A session's terminal: what it shows, who may type in it, and programs that run under it."""
