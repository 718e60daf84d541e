"""From texts and tables to the numbers that end models and the difference model read."""
