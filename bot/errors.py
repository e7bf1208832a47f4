class SetupError(Exception):
    """Something that the operator must put right. The message is one line: the cause, then the fix."""
