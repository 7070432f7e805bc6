"""From rendered objects to the bodies that are applied."""
