"""Creates and updates, and what must hold before them."""
