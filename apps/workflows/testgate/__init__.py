"""The test gate: which commands run, what a failure means, and what a change does to tests."""
