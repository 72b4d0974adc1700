"""Binary codes, and the index that searches them."""
