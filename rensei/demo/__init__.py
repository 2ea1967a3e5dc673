"""The sample repository and the scripted model of `rensei demo`."""
