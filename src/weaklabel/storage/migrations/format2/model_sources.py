"""Prompts and model sources gained a stated accuracy, and a prompt's key now goes only where it is meant to."""

from weaklabel.storage.fields import Record


def _prompt(old: Record) -> Record:
    """Format 2 stored the default variable as if the user had named it, and a named key goes to any server."""
    named = None if old["api_key_env"] == "OPENAI_API_KEY" else old["api_key_env"]
    return old.with_fields(api_key_env=named, accuracy=None)


def _with_accuracy(old: Record) -> Record:
    return old.with_fields(accuracy=None)


def _model(old: Record) -> Record:
    """Release 0.1 had no soft votes."""
    return old.with_fields(soft=old.fields.get("soft", False), accuracy=None)


MIGRATIONS = {
    "classifier_source": _model,
    "huggingface_source": _model,
    "prompt_source": _prompt,
    "similarity_source": _with_accuracy,
    "zero_shot_source": _model,
}
