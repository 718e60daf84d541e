"""What a fitted model says about its sources and rows, and what to do about it."""
