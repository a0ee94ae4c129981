"""The text of `scan --explain`: each step that the scan saw, with what it was scored for."""

import shlex
from collections.abc import Iterable

from guardsh.flow.call import Call
from guardsh.flow.context import Context, Effect
from guardsh.flow.files import Files
from guardsh.flow.values import Value
from guardsh.redact import redact
from guardsh.result import Finding


def explanation(steps: Iterable[tuple[Call | Effect, Context, list[Finding]]], files: Files) -> str:
    lines = []
    for step, context, findings in steps:
        if isinstance(step, Call):
            notes = [f"in {files.shown(directory.shown)}" for directory in context.directories]
            notes += [f"on {context.host}"] if context.host else []
            notes += [f"via {', '.join(context.via)}"] if context.via else []
            notes += [f"at {context.source.file}:{context.line}"] if context.source.file else []
            lines.append(f"{redact(_words([step.name, *step.arguments]))}    ({'; '.join(notes)})")
        elif findings or step.kind != "assign":
            origins = "".join(f", carrying {mark.kind} ({mark.detail})" for mark in sorted(step.content.origins))
            lines.append(redact(f"  {step.kind} {_words(step.targets)}{origins}"))
        lines += [f"    {each.score}/10 {each.rule}: {each.message}" for each in findings]
    return "\n".join(lines) or "Nothing is run."


def _words(values: Iterable[Value]) -> str:
    return " ".join(
        shlex.quote(value.shown) if len(value.text.split()) != 1 else value.shown for value in values
    ).replace("\n", "\\n")
