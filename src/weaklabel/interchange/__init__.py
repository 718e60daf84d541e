"""Other tools' files: crowd exports, gold files, Label Studio and CoNLL."""
