"""What every step is, and what it is given to work with."""
