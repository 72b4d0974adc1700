"""Training under torchrun, and batch work on Ray."""
