"""`scan`, `while_loop` and `cond` as real loops and branches, whose bodies are recorded once."""
