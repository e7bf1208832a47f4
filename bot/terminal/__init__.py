"""The same conversations, in a terminal."""
