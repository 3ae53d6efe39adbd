"""HTTP in, library calls, JSON out."""
