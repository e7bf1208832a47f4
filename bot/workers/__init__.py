"""What runs in the background: turns, tool calls and the task engine under them."""
