"""The leaderboard: who plays what (`boards`), how it is measured (`contest`), and its output (`report`)."""
