"""Threadbot: a self-hosted AI agent for Slack."""
