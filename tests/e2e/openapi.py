"""Holds the API to proto/openapi.yaml."""
import re

import jsonschema
import yaml

from tests.places import TOP

DOCUMENT = yaml.safe_load((TOP / "proto/openapi.yaml").read_text())
OPERATIONS = {(method.upper(), path): operation for path, item in DOCUMENT["paths"].items()
              for method, operation in item.items() if method != "parameters"}


def closed(schema):
    """Clients must allow for new keys, but here an undocumented one is a fault, and so is a missing one."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items() if key != "allOf"}
    for part in (part for part in schema.get("allOf", []) if "$ref" in part):
        result["properties"] |= closed(DOCUMENT["components"]["schemas"][part["$ref"].rpartition("/")[2]])["properties"]
    if schema.get("type") in ("object", ["object", "null"]) and "properties" in schema:
        result.setdefault("additionalProperties", False)
        result.setdefault("required", list(result["properties"]))
    return result


COMPONENTS = closed(DOCUMENT["components"])


def check_reply(method, path, status, body):
    if status >= 400:
        response = COMPONENTS["responses"]["Error"]
    else:
        [operation] = [operation for (verb, template), operation in OPERATIONS.items()
                       if verb == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path.split("?")[0])]
        response = closed(operation["responses"][str(status)])
        if "$ref" in response:
            response = COMPONENTS["responses"][response["$ref"].rpartition("/")[2]]
    schema = response["content"]["application/json"]["schema"]
    jsonschema.Draft202012Validator({**schema, "components": COMPONENTS}).validate(body)
