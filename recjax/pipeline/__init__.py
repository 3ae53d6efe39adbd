"""Models by name and their settings; fit, update, encode and extract; model folders and their migrations."""
