"""Turns files into batches of keys and numbers."""
