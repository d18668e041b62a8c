"""Reads a file a piece at a time, as text or as XML, within the size limits."""
