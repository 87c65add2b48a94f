"""What a key of the backend file is: how the loader reads it, and what an editor is told."""

from collections.abc import Callable
from typing import Any, NamedTuple

from opwright.codegen import values
from opwright.codegen.document import Node

Schema = dict[str, Any]


class Kind(NamedTuple):
    read: Callable[[Node], Any]
    schema: Schema


class Key(NamedTuple):
    kind: Kind
    meaning: str

    @property
    def schema(self) -> Schema:
        return {"description": self.meaning, **self.kind.schema}


_NAME = values.IDENTIFIER.pattern

# To an editor, which reads YAML 1.2, `yes` is text.
BOOLEAN = Kind(values.boolean, {"type": ["boolean", "string"], "pattern": "^(yes|no|on|off)$"})
TEXT = Kind(values.text, {"type": "string"})
TEXTS = Kind(values.texts, {"type": ["string", "array", "null"], "items": TEXT.schema})
IDENTIFIER = Kind(values.identifier, {"type": "string", "pattern": f"^{_NAME}$"})
NAMESPACE = Kind(values.namespace, {"type": "string", "pattern": f"^{_NAME}(::{_NAME})*$"})
