"""Git mirrors, pull requests, the contract that every forge meets, and the local forge."""
