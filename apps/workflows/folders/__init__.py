"""Workflows, cards, profiles and the policy as files in a repository: applied, and exported."""
