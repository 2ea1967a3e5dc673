"""A session's way to its model: the key is added here, and every token is counted here."""
