"""Source files read and edited by entity. It runs in sandboxes, so it needs no Django."""
