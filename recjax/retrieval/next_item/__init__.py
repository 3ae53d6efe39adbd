"""The default top-N model: cheap candidates, and a learned ranker over named signals."""
