"""Turns a report into a table, CSV, JSON or a picture."""
