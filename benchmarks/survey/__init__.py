"""The speed survey: every agent and model through every interface, and the races against baselines."""
