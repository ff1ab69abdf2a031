#!/usr/bin/env python3
"""An agent in another language that asks `hookyard serve` before each tool call.

    export OPENCODE_SERVER_PASSWORD=secret
    hookyard serve --dir plugins/examples/project &
    python3 plugins/examples/examples/sidecar.py http://127.0.0.1:4096 README.md .env
"""

import base64
import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any


class Refused(Exception):
    """The operation must not happen."""


def intercept(server: str, hook: str, event: dict[str, Any]) -> dict[str, Any]:
    """Gives the event as the plugins left it. Anything but 200 is a refusal, and so is no answer at all."""
    token = base64.b64encode(f"opencode:{os.environ['OPENCODE_SERVER_PASSWORD']}".encode()).decode()
    request = urllib.request.Request(f"{server}/api/hook/{hook}", json.dumps(event).encode(), {"Authorization": f"Basic {token}"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request, timeout=120) as response:
            if response.status != 200:
                raise Refused(f"status {response.status}")
            return json.load(response)["data"]
    except urllib.error.HTTPError as error:
        raise Refused(error.read().decode()) from error
    except OSError as error:
        raise Refused(f"hookyard does not answer: {error}") from error


def main(server: str, *paths: str) -> None:
    for path in paths:
        try:
            call = intercept(server, "tool.execute.before", {"tool": "read", "input": {"path": path}})
            print(f"allowed: {call['tool']} {call['input']['path']}")
        except Refused as refusal:
            print(f"refused: read {path}: {refusal}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
