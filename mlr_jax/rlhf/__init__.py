"""Reward models from logged comparisons, as in section 4 of the neural dueling bandits paper."""
