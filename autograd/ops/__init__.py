"""The op table, a file per family. Every function takes floats, arrays, Values and Tensors."""
