"""Fields of an object: where they are, who manages them, and how they differ."""
