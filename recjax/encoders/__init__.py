"""BERT and ALBERT in Flax, and fast, cached encoding."""
