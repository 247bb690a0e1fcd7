"""The steps from a 4D scan to a mask, in the order in which ``vessels.segment`` calls them:

motion, temporal, cavity, prepare, candidates, forest and postprocess. ``vessels.flow`` follows.
"""
