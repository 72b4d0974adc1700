"""What each command does, as a Python function: from a file to a folder of results."""
