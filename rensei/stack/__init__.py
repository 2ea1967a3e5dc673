"""The embedded servers, our own processes, and the supervisor that keeps them running."""
