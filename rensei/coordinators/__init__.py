"""What runs beside a coordinator on its owner's machine, and the files that set it up."""
