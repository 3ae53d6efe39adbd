"""The data model: events and items, their indices, times, the rating scale, splits, and a generated shop."""
