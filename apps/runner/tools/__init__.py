"""The tools that act on a work tree. They run in the sandbox, and each asks before it acts."""
