"""The public functions and classes that need no controller."""
