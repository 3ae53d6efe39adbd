"""The command line: absl flags in, library calls, printing out."""
