"""Networks and augmentations. All randomness comes from a generator that the caller passes."""
