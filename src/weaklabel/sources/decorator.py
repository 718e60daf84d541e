from weaklabel.sources.functions import source  # noqa: F401
