"""How well a model does on slides whose diagnosis is known."""
