"""The Cedar schema, an org's policy revisions, and the one wrapper that fails closed."""
