"""How each kind of model learns a utility from wins, losses and rankings."""
