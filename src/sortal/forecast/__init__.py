"""Hidden states of recorded systems, and forecasts from them."""
