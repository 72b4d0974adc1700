"""From files to items, and from items to features."""
