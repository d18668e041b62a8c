"""Reads files and query results, and turns their text into typed values."""
