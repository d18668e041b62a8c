"""Change feeds: rows that say insert, update or delete, applied in their order."""
