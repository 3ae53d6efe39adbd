"""Models by name and their settings; fit, update, judge, encode and extract; model folders and their migrations."""
