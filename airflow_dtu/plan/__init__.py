"""A job as ordered steps. Planning opens no database."""
