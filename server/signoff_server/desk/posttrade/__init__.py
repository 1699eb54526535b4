"""Back from the venue: reconcile orders, fills, cash and positions."""
