"""Text in any script: its language, sentences, words and quotes, TF-IDF weights, and word lists."""
