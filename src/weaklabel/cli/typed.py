"""The running command's own words, for a report to quote."""

from typer import Context


def typed_words(context: Context) -> list[str]:
    """The command's name, then the arguments and options that were given to it."""
    words = [str(context.info_name)]
    for parameter in context.command.params:
        name, flag = str(parameter.name), parameter.opts[0]
        if getattr(context.get_parameter_source(name), "name", None) != "COMMANDLINE":
            continue
        given = context.params[name]
        for value in given if isinstance(given, list | tuple) else [given]:
            if parameter.param_type_name == "argument":
                words.append(f"./{value}" if str(value).startswith("-") else str(value))
            else:
                words += [flag] if value is True else [flag, str(value)]
    return words
