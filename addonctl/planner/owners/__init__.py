"""Whose an object is, and how it changes hands."""
