"""Inventories and rollout records as a Secret holds them, read and written without addonctl's own code."""

import base64
import gzip
import json


def decoded(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def encoded(record):
    return base64.b64encode(gzip.compress(json.dumps(record).encode())).decode()
