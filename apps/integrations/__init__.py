"""Outside services, a folder each, and what they share: connections, intake and reporting."""
