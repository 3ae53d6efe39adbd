"""Tables, ids, splits and the generated shop."""
