"""Turning what another tool manages into Addon documents."""
