"""Prompts and model sources gained a stated accuracy, and a prompt's key now goes only where it is meant to."""

from weaklabel.storage.fields import Record


def _prompt(old: Record) -> Record:
    """Format 2 stored the default variable as if the user had named it, and a named key goes to any server."""
    named = None if old["api_key_env"] == "OPENAI_API_KEY" else old["api_key_env"]
    return old.with_fields(api_key_env=named, accuracy=None)


MIGRATIONS = {"prompt_source": _prompt}
