"""Workflows as data: the grammar, its compiler, the engine, gates and the built-in verbs."""
