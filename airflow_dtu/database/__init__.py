"""All that differs by database. Outside this package, no code asks which one it is on."""
