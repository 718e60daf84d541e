from weaklabel.sources.models import HuggingFaceSource, ZeroShotSource  # noqa: F401
