"""Operators on images. Each says which places an element goes to, with what weights, and the library adds."""
