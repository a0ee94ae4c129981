"""Judges one piece of code."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from guardsh.flow.call import Call
from guardsh.flow.inline.evaluate import Evaluator
from guardsh.flow.inline.process import Process
from guardsh.flow.inline.things import Thing
from guardsh.flow.inline.tree import Node
from guardsh.flow.values import Value
from guardsh.limits import UnreadableError

MAX_CODE = 256 * 1024
_FORK_BOMB = re.compile(
    r"""(?:import\ os[;\s]+)? (?: while\ ?\(?(?:1|True|true)\)?[:\s{]+ | loop[\s{]+ ) (?:os\.)?fork(?:\(\))? [;\s}]*
      | fork(?:\(\))?\ while\ (?:fork(?:\(\))?|1|true) [;\s]*""",
    re.VERBOSE,
)


def judge(
    call: Call, language: str, code: Value, argv: Sequence[Value], variables: Mapping[str, Value], file: str = ""
) -> list[Value]:
    """Reports what the code does, and returns what it prints. `argv` starts with the script's name."""
    process = Process(call, language, code, argv, file, _evaluate)
    process.variables.update({name: Thing(value) for name, value in variables.items()})
    if _FORK_BOMB.fullmatch(code.text.strip()):
        call.effect("fork-bomb", call.name)
    _evaluate(process, code)
    process.finish()
    return process.printed


def _evaluate(process: Process, code: Value) -> None:
    walker, key = process.call.walker, ("code", code.text)
    if len(code.text) > MAX_CODE:
        process.unseen("is larger than 256 KiB")
    elif key not in walker.active:
        with walker.budget, walker.entered(*key):
            try:
                Evaluator(process).value(_read(process, code.text))
            except UnreadableError:
                process.unseen("does not parse")
            except RecursionError:
                process.unseen("is nested too deeply")


def _read(process: Process, text: str) -> Node:
    if process.language == "python":
        from guardsh.flow.inline import python

        return python.read(text)
    from guardsh.flow.inline.parse import Parser

    parser = Parser(text, process.language, process.budget)
    tree = parser.read()
    if not parser.whole:
        process.unseen("does not parse")
    return tree
