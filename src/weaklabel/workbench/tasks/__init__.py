"""What differs by task: how votes are joined, what gold is, and which models are fitted."""
