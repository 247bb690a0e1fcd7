"""Meijs et al. 2017: the cerebral vessels in 4D CT, by a random forest."""
