"""Interpreters other than shells: finds the code that one will run."""

from __future__ import annotations

import posixpath
import re

from guardsh.flow.call import Call
from guardsh.flow.context import Outcome
from guardsh.flow.values import HOLE, Value, joined

_PYTHON_SOURCE = re.compile(r"-[bBdEiIOPqRsSuvx]*([cm])(.*)", re.DOTALL)
_LAUNCHERS = {"manage.py", "artisan", "console", "rails", "rake"}


def interpreter(call: Call) -> Outcome | None:
    parsed = call.parsed
    if call.program in ("python", "pypy") and (module := _after(call, "m")):
        return call.run(module)
    if parsed.rehearsal or call.program.endswith("awk"):
        return None
    operands = parsed.operands[1:] if call.program == "deno" else parsed.operands
    inline = parsed.values("--eval")
    code = joined(inline, "\n") if inline else call.read(operands[0]) if operands else call.context.stdin
    if not inline or not code.text.strip(HOLE + " \n"):
        call.effect("execute", call.name, content=code)
    if not inline and operands and (name := posixpath.basename(operands[0].text)) in _LAUNCHERS:
        return call.run([Value(name), *operands[1:]])
    return None


def _after(call: Call, letter: str) -> list[Value]:
    """The value of Python's -c or -m, then the words after it, which are no longer Python's own options."""
    own = call.arguments[: call.parsed.positions[0]] if call.parsed.positions else call.arguments
    for index, word in enumerate(own):
        if match := _PYTHON_SOURCE.fullmatch(word.text):
            attached = [word.with_text(match[2])] if match[2] else []
            return [*attached, *call.arguments[index + 1 :]] if match[1] == letter else []
    return []
