"""Tools that read from Slack or write to it."""
