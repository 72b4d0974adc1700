"""What a model found, put so that a person can see it."""
