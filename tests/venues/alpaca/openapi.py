"""Checks calls against Alpaca's two OpenAPI files, which we did not write."""

import json
import re
from functools import cache

import yaml
from jsonschema import Draft4Validator, Draft202012Validator

from tests.venues.alpaca.data_routes import CORPORATE_ACTIONS
from tests.venues.support import specs

_ID_OR_DIGITS = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}|\d+")


class Spec:
    def __init__(self, pattern, validator):
        [file] = specs("alpaca").glob(pattern)
        self.whole = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._validator, self._passed = validator, set()
        # OpenAPI 3.0's `nullable` is no part of JSON Schema.
        for schema in self.whole["components"]["schemas"].values():
            if schema.get("nullable"):
                schema["type"] = [schema["type"], "null"]

    def resolved(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.whole["components"][kind][name]
        return node

    def validate(self, value, schema, *, by_shape=False):
        """`by_shape` passes a value that differs only in its digits and ids from one that has passed."""
        written = json.dumps(value)
        key = id(schema), _ID_OR_DIGITS.sub("0", written) if by_shape else written
        if key not in self._passed:
            self._validator({"allOf": [schema], "components": self.whole["components"]}).validate(value)
            self._passed.add(key)

    def check(self, call):
        method, path = call.route.split()
        operation = self.whole["paths"].get(path, {}).get(method.lower())
        assert operation, f"the spec has no {call.route}"
        self._check_parameters(call, operation)
        assert (call.body is not None) == ("requestBody" in operation), f"the body of {call.route}"
        if call.body is not None:
            schema = self._schema(operation["requestBody"])
            self.validate(call.body, schema)
            assert call.body.keys() <= schema["properties"].keys(), f"the spec lacks a field of {call.body}"
        if call.status == 200:
            schema = self._schema(operation["responses"]["200"])
            is_list = schema.get("type") == "array" and isinstance(call.reply, list)
            for each in call.reply if is_list else [call.reply]:
                self.validate(each, schema["items"] if is_list else schema, by_shape=True)
        elif call.status == 204:
            assert "204" in operation["responses"] and call.reply is None
        elif call.reply and "code" in call.reply:
            self.validate(call.reply, self.whole["components"]["schemas"]["Error"], by_shape=True)

    def _schema(self, holder):
        return self.resolved(self.resolved(holder)["content"]["application/json"]["schema"])

    def _check_parameters(self, call, operation):
        known = {each["name"]: each for each in map(self.resolved, operation.get("parameters", []))}
        given = [*call.query.multi_items(), *call.parts.items()]
        names = [name for name, _ in given]
        assert len(set(names)) == len(names), f"{call.route} repeats a parameter: lists go with commas"
        required = {name for name, each in known.items() if each.get("required")}
        assert required <= {*names} <= {*known}, f"{call.route} takes {list(known)}, and got {names}"
        for name, value in given:
            schema = self.resolved(known[name]["schema"])
            if schema["type"] == "array":
                value = value.split(",")
            elif schema["type"] in ("integer", "boolean"):
                value = json.loads(value)
            self.validate(value, schema, by_shape=schema["type"] == "string" and "enum" not in schema)


@cache
def spec_of(host):
    if host == "data":
        return Spec("market-data-openapi-*.yaml", Draft4Validator)
    return Spec("trading-openapi-*.yaml", Draft202012Validator)


def check(call):
    if call.route != CORPORATE_ACTIONS:  # our copy of the data spec is cut down, and lacks it
        spec_of(call.host).check(call)
