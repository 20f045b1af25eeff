"""Compiling steps that compute with Values: a flat tape of scalar ops, and one loop to run it."""
