"""Hosts one session outside its sandbox.

One runner starts per session, so everything but `native/` keeps to the standard library: a
runner is up in about a tenth of a second.
"""
