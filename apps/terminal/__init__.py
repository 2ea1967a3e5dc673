"""Each session's terminal: its live frames, its pen and its recording."""
