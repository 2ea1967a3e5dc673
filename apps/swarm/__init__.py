"""Agents that dispatch, steer and write to each other."""
