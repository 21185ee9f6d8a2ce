"""Function classes, each with its fitting rule and its measure of uncertainty."""
