"""Installing the outside harnesses, and checking that each one works and that its gate holds."""
