"""Web Push: telling a browser that a run waits for its person."""
