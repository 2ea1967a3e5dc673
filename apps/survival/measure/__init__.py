"""Following lines through git history. It needs no Django, so the CLI runs it offline."""
