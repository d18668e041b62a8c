"""The steps that change tables by the user's own SQL."""
