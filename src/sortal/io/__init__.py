"""Files and frames → a `Dataset`, and results → files."""
