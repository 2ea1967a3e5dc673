"""A2A 1.0 and 0.3 over JSON-RPC. It keeps no state, so any web process can answer."""
