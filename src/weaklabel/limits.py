"""Sizes far above real use. Past them a clear refusal is better than running out of memory."""

MAX_CLASSES = 1_000
MAX_SOURCES = 1_000_000
MAX_CONFUSION_CELLS = 50_000_000  # sources x classes x classes
MAX_COVARIANCE_CELLS = 4_096  # sources x classes, for the estimators that hold a dense covariance
MAX_LINE_BYTES = 16 * 2**20
MAX_JSON_CELLS = 50_000_000  # lines in a chunk x their different keys, since each key becomes a column
MAX_JSON_BYTES = 2**30  # a .json table, which is read whole
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_MANIFEST_BYTES = 256 * 2**20  # parsed JSON takes many times its size
MAX_RULES_BYTES = 128 * 2**20  # a rules file, or one dictionary
