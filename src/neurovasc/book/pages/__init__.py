"""The pages that are written from the code and the run, not by hand."""
