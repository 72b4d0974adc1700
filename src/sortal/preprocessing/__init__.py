"""A `Dataset` → numbers, by a reader that is fitted once and saved with the model."""
