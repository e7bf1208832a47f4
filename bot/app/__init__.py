"""Builds the parts and connects them: one module for each kind of process."""
