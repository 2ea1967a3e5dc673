"""Projects, their roles, and the environments that bind their repositories and trackers."""
