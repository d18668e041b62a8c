"""Take a run back, by its change history."""
