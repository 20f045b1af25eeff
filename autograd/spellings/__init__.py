"""Operators, methods and the names that other libraries use, mapped onto ops."""
