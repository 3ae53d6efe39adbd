"""What one request may ask, and how much may wait."""

HEADER_BYTES = 2**16  # with the address
BODY_BYTES = 2**20
BODY_SECONDS = 10
K = 100
HISTORY = 1000
TEXT_CHARACTERS = 20_000  # of a whole history
ITEMS = 10_000  # candidates, and again those excluded
PAIRS = 1000
WANTED = 10
NAME_CHARACTERS = 1000  # of an id, a category, an aspect or a date

OPEN_REQUESTS = 128  # in each worker
WAITING_SECONDS = 5
DRAINING_SECONDS = 25
