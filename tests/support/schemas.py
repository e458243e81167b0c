"""Validates documents against the schemas in docs/."""

import json

import jsonschema
from bench import ROOT
from referencing import Registry, Resource

_SCHEMAS = {path.name: json.loads(path.read_text()) for path in ROOT.glob("docs/*.schema.json")}
_REGISTRY = Registry().with_resources(
    (name, Resource.from_contents(schema)) for name, schema in _SCHEMAS.items()
)


def validate(document, name="report"):
    schema = _SCHEMAS[f"{name}.schema.json"]
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.Draft202012Validator(schema, registry=_REGISTRY).validate(document)
