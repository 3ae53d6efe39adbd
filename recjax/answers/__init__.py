"""Answering: the `Query`, the histories behind it, what is prepared once for a model, and a card's reasons."""
