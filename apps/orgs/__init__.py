"""Organisations, their members, API keys and secrets."""
