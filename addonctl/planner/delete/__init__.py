"""Deletes, and the guards that keep an object or block its delete."""
