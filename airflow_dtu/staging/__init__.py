"""The import: work tables, lookups, validation, and applying rows to base tables."""
