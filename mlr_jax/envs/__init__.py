"""Environments: they supply arms and feedback, and keep the regret."""
