"""The commands that start another program: `run`, `check` and `diff`. Nothing here is a public name."""
