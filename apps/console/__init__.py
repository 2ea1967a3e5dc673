"""Pages for people: sign in, follow runs, and sign off."""
