"""Files, named data sets and known exports read into one validated table; files and arrays written safely."""
