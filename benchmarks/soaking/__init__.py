"""The parts of `benchmarks/soak.py`: its orgs, their load, the faults and the evidence."""
