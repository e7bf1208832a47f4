"""Models behind the agent's one contract. Start at `connect.open_models`."""
