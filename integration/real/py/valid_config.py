"""Checks that the schema takes a config file, and refuses it with a misspelt key."""

import json
import sys
from pathlib import Path

import jsonschema
import yaml

schema, config = json.loads(Path(sys.argv[1]).read_text()), yaml.safe_load(Path(sys.argv[2]).read_text())
jsonschema.validate(config, schema)
assert not jsonschema.Draft7Validator(schema).is_valid(config | {"modle": "m"})
