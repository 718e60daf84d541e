from weaklabel.features.embeddings import ImageEncoder, TextEncoder  # noqa: F401
