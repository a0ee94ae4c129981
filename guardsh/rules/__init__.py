"""Loads rules.d, parses options, and matches invocations and effects against the rules."""
