"""Text in any script: its sentences and words, their TF-IDF weights, and the word lists of English."""
