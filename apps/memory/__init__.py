"""What a project has learnt, and finding the part of it that bears on a piece of work."""
