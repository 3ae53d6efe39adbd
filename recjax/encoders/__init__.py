"""Flax BERT and ALBERT, their weights, batched encoding and fine-tuning, and the vector cache."""
