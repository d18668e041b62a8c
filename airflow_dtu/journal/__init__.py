"""The record of every run, kept in the job's own database and committed with its data."""
