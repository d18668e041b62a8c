"""What a run did, read from the journal and shown to people."""
