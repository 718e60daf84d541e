from weaklabel.sources.applying import Failures  # noqa: F401
