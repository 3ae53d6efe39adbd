"""What a model is and how it learns: the one loop, row-wise updates, sampling, search and checkpoints."""
