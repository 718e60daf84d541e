"""A language model as a source: prompts, calls and replies."""
