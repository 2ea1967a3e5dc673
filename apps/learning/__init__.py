"""Learning from sessions and runs, the tools for memory, and measuring what it is worth."""
