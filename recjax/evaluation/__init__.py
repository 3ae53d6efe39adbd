"""Comparing models, and judging highlights."""
