"""Extraction of rationales from raw reviews."""
