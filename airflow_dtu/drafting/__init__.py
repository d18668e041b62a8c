"""Drafts a job from a file and a table, and marks what it is unsure of."""
