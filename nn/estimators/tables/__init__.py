"""The parts of `TableEncoder`, in the order in which a table goes through them.

columns     any table as named columns of plain cells
notation    the numbers and dates that a text can stand for
tally       the counts and moments of a column; those of two parts of a table add up
checks      refusals of tables that were read wrongly, and of cells that are no categories
quantities  a column of numbers or dates: what is learned from its tally, and its inputs
categories  the same for any other column

Each different cell is parsed once, and memory follows the size of the data and of the result.
"""
