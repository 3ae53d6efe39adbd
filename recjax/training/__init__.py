"""The one training loop, and what models share."""
