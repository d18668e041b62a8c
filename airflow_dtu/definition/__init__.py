"""The job file as pydantic models, with errors that give file and line."""
