"""The workbench: a local page on which to edit rules, label rows and refit."""
