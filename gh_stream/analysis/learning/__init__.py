"""Scores along the training axis. docs/training.md has the methods."""
