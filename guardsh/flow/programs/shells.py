"""Nested shells, scripts on disk, `source`, and `env`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from guardsh import lazy
from guardsh.flow.call import Call, program_name
from guardsh.flow.context import Context, Outcome
from guardsh.flow.state import ON, POSITIONAL
from guardsh.flow.values import EMPTY, HOLE, UNSET, Value, derived
from guardsh.flow.variables import ENVIRONMENT
from guardsh.syntax.arguments import SUBCOMMANDS, BashArguments, parse_arguments

_SYSTEM = ("/bin/", "/sbin/", "/usr/", "/opt/homebrew/", "/nix/", "/snap/")
_SHELL_SCRIPT = lazy.pattern(r"#!\s*(?:\S*/env\s+(?:-\S+\s+)*)?(?:\S*/)?(?:guardsh|(?:ba|da|a|k|mk|z)?sh)(?:\s|$)")


def shell(call: Call) -> Outcome | None:
    words = [value.text for value in call.arguments]
    if call.program == "guardsh" and words and words[0] in SUBCOMMANDS:
        return None
    options = parse_arguments(words)
    if options.flags & {"help", "version"} or ("n" in options.flags and "i" not in options.flags):
        return None
    context = call.child()
    operands = call.arguments[options.first :]
    start(call, options, context)
    source = options.source(len(words))
    if source == "stdin":
        script = context.stdin
        return call.shell(
            script, [call.name, *operands], context._replace(stdin=derived([script])), _file_of(call, script)
        )
    if not operands:
        return None
    if source == "string":
        return call.shell(operands[0], operands[1:] or [call.name], context)
    return call.shell(call.read(operands[0]), operands, context, _label(operands[0]))


def start(call: Call, options: BashArguments, context: Context) -> None:
    """What a new shell does before its first command: sets its options and reads the files it was pointed to."""
    for flag in options.flags & set("aeu"):
        context.state.set("option " + flag, ON)
    if "-o dotglob" in options.flags:
        context.state.set("option dotglob", ON)
    files = [Value(options.startup_file)] if options.startup_file and "i" in options.flags else []
    for value in context.state.scalars("BASH_ENV") if call.program in ("bash", "guardsh") else ():
        files += call.walker.expand_again(value, context) if value.text.strip(HOLE) else []
    for path in files:
        source_file(call, path, (), context)


def source_file(call: Call, path: Value, arguments: Sequence[Value], context: Context) -> Outcome:
    from guardsh.flow import snapshots

    walker, state = call.walker, context.state
    key = ("source", *call.files.keys(path, context))
    if key in walker.active:
        return Outcome()
    hidden = {name: state.get(name) for name in ("BASH_SOURCE", *([POSITIONAL] if arguments else []))}
    state.put("BASH_SOURCE", path)
    if arguments:
        state.set(POSITIONAL, (tuple(arguments),))
    script, unread = snapshots.sourced(call.files.read(path, context), context, walker.budget)
    for name in unread[:1]:
        call.unseen(f"the function {name} in {path.shown} could not be read")
    with walker.entered(*key), walker.landing("function", context):
        output = walker.run_text(script, context, _label(path)).output
    state.apply(hidden)
    return Outcome(output)


def run_file(call: Call) -> Outcome | None:
    """Judges a program named by its path, if it is a script or something that the command fetched or copied."""
    keys = call.files.keys(call.name, call.context)
    written = any(key in call.files.written or key in call.files.links for key in keys)
    if not written and (call.context.host or all(key.startswith(_SYSTEM) for key in keys)):
        return None
    content = call.read(call.name)
    if content.mark("download") or content.mark("decoded"):
        call.effect("execute", call.name, content=content)
    original = call.files.copies.source_of.get(keys[0]) or call.files.links.get(keys[0]) or os.path.realpath(keys[0])
    if original.startswith(_SYSTEM) and program_name(original) != call.program:
        return call.run([Value(original), *call.arguments])
    text = call.files.load(content).text
    if not text.strip(HOLE + "\n"):
        if written or not any(map(_is_binary, keys)):
            call.unseen(f"{call.name.shown} could not be opened, or is larger than 256 KiB")
        return None
    first_line = text.partition("\n")[0]
    if "\0" in text[:1024] or (text.startswith("#!") and not _SHELL_SCRIPT.match(first_line) and not written):
        return None
    if call.walker.book.names(call.program) and not written:  # a launcher, such as node_modules/.bin/prisma
        return None
    interpreter = first_line[2:].split() if text.startswith("#!") else ["bash"]
    return call.run([*map(Value, interpreter), call.name, *call.arguments]) if interpreter else None


def _is_binary(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return b"\0" in file.read(1024)
    except OSError:
        return False


def _label(path: Value) -> str:
    return "" if path.text.startswith("/dev/") or path.text == "-" else path.shown


def _file_of(call: Call, content: Value) -> str:
    mark = content.mark("file")
    return call.files.shown(mark.detail) if mark else ""


def env(call: Call) -> Outcome | None:
    parsed = call.parsed
    if parsed.rehearsal:
        return None
    operands = list(parsed.operands)
    if split := parsed.value("-S"):
        import shlex

        try:
            words = [split.with_text(word) for word in shlex.split(split.text.replace("\\_", " "))]
        except ValueError:
            return None  # env refuses it too
        return call.run([call.name, *words, *operands])
    clean = parsed.has("-i") or operands[:1] == [Value("-")]
    operands = operands[1:] if operands[:1] == [Value("-")] else operands
    variables = {}
    while operands and "=" in operands[0].text:
        name, _, text = operands[0].text.partition("=")
        variables[name] = operands.pop(0).with_text(text)
    if not operands:
        return Outcome((EMPTY,)) if clean else call.prints(ENVIRONMENT)
    context = call.child(variables, directory=parsed.value("-C"), clean=clean)
    for value in parsed.values("-u"):
        context.state.set(value.text, UNSET)
    for name, value in variables.items():
        if match := re.fullmatch(r"BASH_FUNC_(.+)%%", name):
            context.state.set("function " + match[1], call.walker.functions.imported(value.text))
            context.state.set("export function " + match[1], ON)
    return call.run(operands, context)
