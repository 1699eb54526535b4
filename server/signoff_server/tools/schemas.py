"""JSON schemas without the noise: an agent pays for every byte of them in its context."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Terse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Unknown arguments are refused, but google-genai cannot load a schema that says so."""
        whole, noise = super().model_schema(schema), ("title", "description", "additionalProperties")
        return {key: value for key, value in whole.items() if key not in noise}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """A null argument is forgiven, not advertised."""
        if self.mode == "validation":
            return self.generate_inner(schema["schema"])
        return super().nullable_schema(schema)

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def input_schema(arguments: type[BaseModel]) -> dict[str, Any]:
    """With nested models spelt out, since some clients cannot follow a `$ref` in an input schema."""
    schema = arguments.model_json_schema(schema_generator=_Terse)
    definitions = schema.pop("$defs", {})

    def inline(part: Any) -> Any:
        if isinstance(part, list):
            return [inline(each) for each in part]
        if not isinstance(part, dict):
            return part
        whole = definitions.get(part.get("$ref", "").rpartition("/")[2], {}) | part
        return {key: inline(value) for key, value in whole.items() if key != "$ref"}

    return dict(inline(schema))


def output_schema(result: type[BaseModel]) -> dict[str, Any]:
    """Whole, for the reference."""
    return result.model_json_schema(mode="serialization", schema_generator=_Terse)


def listed_output_schema(result: type[BaseModel]) -> dict[str, Any]:
    """The names and types of a result's own fields. Whole schemas would be four fifths of a list of tools.

    An error fits it too, since some clients hold errors to it. Every toolset's has a `code` or an `error`.
    """
    whole = output_schema(result)

    def type_of(rules: dict[str, Any]) -> dict[str, Any]:
        named = (each.get("$ref", "").rpartition("/")[2] or each for each in rules.get("anyOf", [rules]))
        choices = (whole["$defs"][each] if isinstance(each, str) else each for each in named)
        types = list(dict.fromkeys(each.get("type") for each in choices))
        return {} if None in types else {"type": types if types[1:] else types[0]}

    fields = {name: type_of(rules) for name, rules in whole["properties"].items()}
    success = {"properties": fields, "required": whole.get("required", [])}
    return {"type": "object", "anyOf": [success, {"required": ["code"]}, {"required": ["error"]}]}
