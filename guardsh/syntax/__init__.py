"""Bash text to our own small tree. Nothing outside this package imports a parser."""
