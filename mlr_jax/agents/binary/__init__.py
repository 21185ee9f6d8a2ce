"""Agents that learn a latent utility from binary feedback."""
