"""Answering: the `Query`, its histories, what is prepared once for a model, lists, tallies, cards and quotes."""
