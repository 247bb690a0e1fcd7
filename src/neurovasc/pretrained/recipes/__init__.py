"""The commands that train the shipped models."""
