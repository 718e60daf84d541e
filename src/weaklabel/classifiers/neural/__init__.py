"""End models that train a torch network. Only ``networks`` imports torch, and it loads on use."""
