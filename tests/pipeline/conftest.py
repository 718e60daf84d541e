from commands import command_in_example_folder  # noqa: F401
