"""The simulated data that a notebook uses when it is given none."""
