"""The agent: records, state, the loop and its contracts. Nothing here does I/O of its own."""
