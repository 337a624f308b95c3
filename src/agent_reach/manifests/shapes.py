"""How the contracts' messages look in a manifest. Reading and printing both follow it."""

from functools import cache
from typing import Any, Final

JSON_SUFFIX: Final = "_json"
SCHEMA_FIELDS: Final = ("input_schema_json", "output_schema_json")


@cache
def fields_of(descriptor: Any) -> dict[str, Any]:
    """A message's fields by their manifest names. A field of JSON text is written as its value."""
    return {field.name.removesuffix(JSON_SUFFIX): field for field in descriptor.fields}


def is_tagged(descriptor: Any) -> bool:
    """A choice named `type` is written as `type: NAME`, beside the chosen message's fields."""
    return "type" in descriptor.oneofs_by_name


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)
