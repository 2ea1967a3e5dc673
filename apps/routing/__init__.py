"""Choosing an arm for a piece of work, and the record of why."""
