"""Tasks beyond one class a row, built on the label model and the classifiers."""
