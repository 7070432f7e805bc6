"""From the place that a source names to an immutable `Artifact`."""
