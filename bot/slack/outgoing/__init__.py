"""From a turn's view to the messages that show it."""
