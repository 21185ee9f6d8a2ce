"""Specs, observations, status codes and the protocols that everything else is written against."""
