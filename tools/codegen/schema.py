"""`opwright schema`: the backend file's JSON Schema, drawn from the loader's tables of keys."""

import argparse
import json

from opwright.codegen import backend_file, entries
from opwright.codegen.keys import TEXT, Schema

_NO_EFFECT: Schema = {"description": "Another generator's key, which has no effect here."}
_VERSION_MARK: Schema = {"description": "The versions of torch that get this entry."}


def _entry() -> Schema:
    properties = {name: key.schema for name, key in (entries.NAMING_KEYS | entries.KEYS).items()}
    properties |= dict.fromkeys(backend_file.FOREIGN_ENTRY_KEYS, _NO_EFFECT)
    properties |= dict.fromkeys(backend_file.VERSION_KEYS, _VERSION_MARK)
    # It may be a version mark too.
    properties["sparse"] = {"description": entries.KEYS["sparse"].meaning}
    mapping = {
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "oneOf": [{"required": [name]} for name in entries.NAMING_KEYS],
    }
    return {"anyOf": [mapping, TEXT.schema, {"type": "null"}]}


def schema() -> Schema:
    properties = {name: key.schema for name, key in backend_file.SETTINGS.items()}
    properties |= dict.fromkeys(backend_file.FOREIGN_TOP_KEYS, _NO_EFFECT)
    for name, section in backend_file.SECTIONS.items():
        properties[name] = {
            "description": entries.SECTION_MEANINGS[section],
            "type": ["array", "null"],
            "items": {"$ref": "#/definitions/entry"},
        }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An Opwright backend file",
        "type": ["object", "null"],
        "properties": properties,
        "additionalProperties": False,
        "definitions": {"entry": _entry()},
    }


def schema_text() -> str:
    return json.dumps(schema(), indent=2) + "\n"


def main(argv: list[str]) -> int:
    description = "Prints the backend file's JSON Schema, for editors."
    argparse.ArgumentParser(prog="opwright schema", description=description).parse_args(argv)
    print(schema_text(), end="")
    return 0
