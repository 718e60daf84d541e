from weaklabel.sources.models import SimilaritySource  # noqa: F401
