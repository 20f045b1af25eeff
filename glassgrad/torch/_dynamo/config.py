"""Takes any option that is assigned to it. None is read."""
