"""Each benchmark runs ours and its baseline in one go: `make bench NAME=ticket`."""
