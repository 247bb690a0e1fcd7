"""Affine registration of heads: a wide search on sampled points, and Elastix."""
