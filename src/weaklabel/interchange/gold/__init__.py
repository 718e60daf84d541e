"""Gold in files of its own: sheets that people fill in, matching their lines to rows, and the workbench's store."""
