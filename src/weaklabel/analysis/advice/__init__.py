"""What to do next, offered only where gold or other sources vouch for it."""
