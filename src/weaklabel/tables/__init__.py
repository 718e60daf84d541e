"""Reading and writing users' tables, a chunk at a time, with every value left as it was."""
