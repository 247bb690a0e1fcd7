"""Agreement, survival and the bootstrap."""
