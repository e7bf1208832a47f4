"""Slack as a surface: posts come in, replies go out."""
