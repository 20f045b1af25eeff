"""Recording: one eager call of a step, noted as a program."""
