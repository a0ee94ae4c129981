"""The gate as a shell uses it: the question goes to the terminal, and a refusal to standard error."""

import contextlib
import os
from functools import partial

from guardsh import report
from guardsh.gate import NO, Gate, Verdict
from guardsh.result import Result


def complain(message: str | bytes) -> None:
    """Writes to standard error, which may be closed."""
    with contextlib.suppress(OSError):
        os.write(2, message if isinstance(message, bytes) else (message + "\n").encode(errors="backslashreplace"))


def clears(gate: Gate, command: str, result: Result, *, rest: str = "nothing was run") -> bool:
    """Whether the command may run. `rest` says what a refusal leaves undone."""
    verdict = _with_problems_told(gate.settle(gate.request(command), result, partial(_ask, gate)))
    if not verdict.cleared and verdict.decision != "allowed":
        from guardsh.refusal import explanation

        complain(explanation(verdict, gate.config, rest, unicode=report.speaks_unicode(gate.environment)))
    return verdict.cleared


def record(gate: Gate, command: str, result: Result, decision: str) -> None:
    _with_problems_told(gate.record(gate.request(command), result, decision))


def _with_problems_told(verdict: Verdict) -> Verdict:
    for problem in verdict.problems:
        complain(report.printable(f"guardsh: {problem}"))
    return verdict


def _ask(gate: Gate, result: Result, command: str) -> str | None:
    from guardsh.shell import prompt

    with prompt.foreground_terminal() as terminal:
        if terminal is None:
            return None
        question = prompt.Question(result, command, gate.directory, can_remember=result.score < 10)
        return prompt.ask(terminal, question, gate.config.prompt_timeout, gate.environment) or NO
