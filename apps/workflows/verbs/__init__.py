"""The built-in verbs. What each takes and how it can end is in `language.actions`."""
