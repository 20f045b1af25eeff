"""The parts of `TableEncoder`, in the order in which a table goes through them.

columns     any table as named columns of plain cells
layout      rows and names that are left over from a spreadsheet
notation    the numbers and dates that a text can stand for
tally       what is counted of a column; the tallies of two parts of a table add up
quantities  a column of numbers or dates: what is learned from its tally, and its inputs
categories  the same for any other column
reports     the warning that they all give
"""
