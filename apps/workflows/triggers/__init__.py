"""What starts the runs of a deployed workflow: the clock, a webhook or a signal."""
