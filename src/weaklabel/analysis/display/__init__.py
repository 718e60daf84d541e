"""What is shown to people: the model of a section, its plain text, and the formatting of figures and rows."""
