"""How the shipped calcium model is trained and measured."""
