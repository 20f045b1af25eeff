"""`scan` as a real loop in a program: its step is recorded once, however often it is repeated."""
