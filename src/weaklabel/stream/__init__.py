"""Label JSON Lines as they arrive, with a model that keeps learning and a state that survives being killed."""
