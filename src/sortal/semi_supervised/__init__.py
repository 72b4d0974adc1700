"""From a few labels to all of them."""
