"""Programs that run a command for each of many items: find, fd, xargs and parallel."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence

from guardsh.flow.call import Call
from guardsh.flow.context import Outcome
from guardsh.flow.values import HOLE, MAX_CHOICES, NEVER, UNKNOWN, Mark, Value, derived, joined

_EXEC = ("-exec", "-execdir", "-ok", "-okdir")
ACTION = "-action"  # takes the place of the action in the expression that a `found` mark carries


def _found(roots: Sequence[Value], expression: Sequence[str]) -> list[Value]:
    return [
        Value(posixpath.join(root.text, HOLE), root.marks | {Mark("found", root.text, tuple(expression))})
        for root in roots
    ]


def _substituted(template: Sequence[Value], placeholder: str, item: Value) -> list[Value]:
    return [
        Value(word.text.replace(placeholder, item.text), word.marks | item.marks) if placeholder in word.text else word
        for word in template
    ]


def _as_lines(items: Sequence[Value]) -> Value:
    return joined([item.with_text(item.text + "\n") for item in items])


def find(call: Call) -> Outcome | None:
    words = list(call.arguments)
    while words and re.fullmatch(r"-[HLPEXdsx]|-O\d|--", words[0].text):
        words.pop(0)
    split = next(
        (index for index, word in enumerate(words) if word.text[:1] == "-" or word.text in ("(", "!")), len(words)
    )
    roots, rest = words[:split] or [Value(".")], iter(words[split:])
    expression: list[str] = []
    actions: list[tuple[int, str, list[Value]]] = []
    for word in rest:
        if word.text not in (*_EXEC, "-delete", "-print", "-print0"):
            expression.append(word.text)
            continue
        command: list[Value] = []
        for argument in rest if word.text in _EXEC else ():
            if argument.text == ";" or (argument.text == "+" and command and "{}" in command[-1].text):
                break
            command.append(argument)
        actions.append((len(expression), word.text, command))
        expression.append("-maybe" if command else "-true")
    outputs = [] if actions else [_as_lines(_found(roots, ["(", *(expression or ["-true"]), ")", ACTION]))]
    for index, action, command in actions:
        items = _found(roots, [*expression[:index], ACTION, *expression[index + 1 :]])
        if action == "-delete":
            call.effect("delete", *items)
        elif action in _EXEC:
            outputs += [output for item in items for output in call.run(_substituted(command, "{}", item)).output]
        else:
            outputs.append(_as_lines(items))
    return Outcome((UNKNOWN if "-printf" in expression else joined(outputs),))


def fd(call: Call) -> Outcome | None:
    texts = [value.text for value in call.arguments]
    split = next(
        (index for index, text in enumerate(texts) if text in ("-x", "-X", "--exec", "--exec-batch")), len(texts)
    )
    parsed = call.walker.book.program("fd").parse(call.arguments[:split])
    pattern = parsed.operands[0].text if parsed.operands else ""
    expression = (
        ["-iname", pattern if parsed.has("--glob") else f"*{pattern}*"] if re.fullmatch(r"[\w*-]+", pattern) else []
    )
    extensions = [word for value in parsed.values("-e") for word in ("-o", "-iname", f"*.{value.text}")]
    expression += ["(", *extensions[1:], ")"] if extensions else []
    items = _found(parsed.operands[1:] or [Value(".")], [*expression, ACTION])
    command = list(call.arguments[split + 1 :])
    if not command:
        return Outcome((_as_lines(items),))
    command += [] if any("{" in word.text for word in command) else [Value("{}")]
    return Outcome(
        (joined([output for item in items for output in call.run(_substituted(command, "{}", item)).output]),)
    )


def _items(call: Call, content: Value, separator: str) -> list[Value]:
    content = content if content.origins else call.files.load(content)
    items = [content.with_text(text) for text in re.split(separator, content.text) if text]
    return items if len(items) <= MAX_CHOICES else [*items[: MAX_CHOICES - 1], derived([content])]


def xargs(call: Call) -> Outcome | None:
    parsed = call.parsed
    command = parsed.operands or [Value("echo")]
    listing = parsed.value("--arg-file")
    content = call.read(listing) if listing else call.context.stdin
    replace = parsed.value("-I") or parsed.value("--replace") or parsed.value("-J")
    by_line = replace or parsed.has("-0") or parsed.has("-d")
    items = _items(call, content, "[\n\0]" if by_line else "[\\s\0]+")
    items = items if by_line else [item.with_text(item.text.strip("'\"")) for item in items]
    context = call.child()._replace(stdin=UNKNOWN)
    if parsed.rehearsal:
        return None
    if replace:
        argvs = [_substituted(command, replace.text or "{}", item) for item in items or [NEVER]]
    else:
        argvs = [[*command, item] for item in items] if parsed.value("-n") == Value("1") else [[*command, *items]]
    return Outcome((joined([output for argv in argvs for output in call.run(argv, context).output]),))


def parallel(call: Call) -> Outcome | None:
    parsed = call.parsed
    if parsed.rehearsal:
        return None
    words = parsed.operands
    split = next((index for index, word in enumerate(words) if word.text.startswith(":::")), len(words))
    command, items, from_files = words[:split], [], False
    for word in words[split:]:
        if word.text.startswith(":::"):
            from_files = word.text.startswith("::::")
        else:
            items += _items(call, call.read(word), "\n") if from_files else [word]
    if split == len(words):
        listing = parsed.value("--arg-file")
        items = _items(call, call.read(listing) if listing else call.context.stdin, "[\n\0]")
    if not command:
        return Outcome((joined([output for item in items for output in call.shell(item).output]),))
    script = joined([word.with_text(shlex.quote(word.text)) if parsed.has("-q") else word for word in command], " ")
    text, count = re.subn(r"\{\d*\}", '"$1"', script.text.replace("'{}'", "{}"))
    script = script.with_text(re.sub(r"\{\d*[./#%]+\}", HOLE, text if count else text + ' "$1"'))
    return Outcome((joined([output for item in items for output in call.shell(script, [call.name, item]).output]),))
