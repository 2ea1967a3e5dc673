"""How much of each merged change is still there, and which session wrote it."""
