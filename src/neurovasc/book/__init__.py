"""Run a notebook; stage, execute and render the book."""
