"""What a binary feature says about a row, in the user's terms."""

from dataclasses import dataclass

from weaklabel.storage.fields import stored


@stored("condition", "column operator value")
@dataclass(frozen=True)
class Condition:
    """``column`` is a name, a position where there are no names, or None where the rows are bare texts.

    ``operator`` is one of ``contains`` (a word, a sign or two of them), ``==``, ``>``, ``<=``, ``missing`` and, for a
    named feature of a transformer, ``present``.
    """

    column: str | int | None
    operator: str
    value: str | float | None = None

    @property
    def feature(self) -> str | int:
        """The term of a text, or else the column."""
        return str(self.value) if self.operator == "contains" or self.column is None else self.column

    def __str__(self) -> str:
        column = f"feature {self.column}" if isinstance(self.column, int) else self.column
        match self.operator:
            case "contains":
                return f"containing {self.value!r}" + ("" if column in (None, "text") else f" in {column}")
            case "present":
                return f"with {column!r}"
            case "missing":
                return f"where {column} is missing"
            case "==":
                return f"where {column} is {self.value!r}"
        return f"where {column} {self.operator} {self.value:.4g}"
