"""Mail for those whom neither Slack nor a tracker reaches."""
