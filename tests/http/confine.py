"""Hooks that keep what schemathesis asks for inside the scratch project."""

import schemathesis

schemathesis.serializer.alias("application/jsonl", "text/plain")


@schemathesis.hook
def before_call(context, case, kwargs):
    # A worktree may be made in any folder.
    if case.path == "/api/worktree" and isinstance(case.body, dict) and isinstance(case.body.get("directory"), str):
        case.body["directory"] = "trees/" + case.body["directory"].replace("..", "")
    # It learns ids from answers, and stopping `harmless` would bring back the shell.
    if case.path.startswith("/api/plugin/") and case.path_parameters:
        case.path_parameters["id"] = f"not-{case.path_parameters.get('id')}"
