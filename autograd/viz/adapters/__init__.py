"""Graphs of other engines, converted to this engine's nodes so that every picture can read them."""
