"""One hash-linked, signed chain of decisions per org."""
