"""Capacity, work areas, and the providers that start runners."""
