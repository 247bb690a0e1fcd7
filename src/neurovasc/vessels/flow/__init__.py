"""What the curves say of the vessels that were found. None of it is in the paper.

``measure`` calls the others in this order: tree, timing, midline, kinds and coverage.
"""
