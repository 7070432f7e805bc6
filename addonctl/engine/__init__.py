"""One cluster: observing it, executing plans on it, and storing its inventories."""
