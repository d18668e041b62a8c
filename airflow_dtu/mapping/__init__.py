"""Field mappings: the steps that they generate, reports and load files."""
