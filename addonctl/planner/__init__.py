"""Pure decisions: from an addon, its rendered objects, what was observed and the inventory, to a plan."""
