"""The experiments of the Socratic learning paper, as far as our data allows."""
