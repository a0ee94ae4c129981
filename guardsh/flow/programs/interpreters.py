"""Interpreters other than shells: finds the code that one will run."""

from __future__ import annotations

from guardsh.flow.call import Call
from guardsh.flow.context import Outcome
from guardsh.flow.values import HOLE, joined


def interpreter(call: Call) -> Outcome | None:
    parsed = call.parsed
    if parsed.rehearsal or parsed.has("--module") or call.program.endswith("awk"):
        return None
    operands = parsed.operands[1:] if call.program == "deno" else parsed.operands
    inline = parsed.values("--eval")
    code = joined(inline, "\n") if inline else call.read(operands[0]) if operands else call.context.stdin
    if not inline or not code.text.strip(HOLE + " \n"):
        call.effect("execute", call.name, content=code)
    return None
