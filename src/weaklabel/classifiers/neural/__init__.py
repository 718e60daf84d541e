"""End models that train a torch network. Only ``networks`` and ``training`` import torch, and they load on use."""
