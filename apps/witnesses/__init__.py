"""Sends checkpoints to stores that an org holds outside this installation."""
