"""One file that holds an installation: writing it, and making a home from it."""
