"""Every figure and page. `sortal.plot` is its public face."""
