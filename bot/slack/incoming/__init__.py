"""From Slack to the inbox, and from the inbox to the log."""
