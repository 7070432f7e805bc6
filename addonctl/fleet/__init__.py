"""Fleets: which clusters there are, what each one's toggles say, and how a change spreads over them."""
