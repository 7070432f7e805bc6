"""From an `Artifact` and values to objects. Nothing here is cached."""
