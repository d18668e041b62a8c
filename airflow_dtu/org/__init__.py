"""Organisation data: slots, hierarchies and units."""
