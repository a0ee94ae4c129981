"""One invocation of a program, with resolved arguments, and what a model of that program can do with it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from guardsh import lazy
from guardsh.flow.context import Context, Effect, Outcome
from guardsh.flow.state import CWD, ON, State
from guardsh.flow.values import ANYTHING, EMPTY, UNSET, Choices, Value, limited
from guardsh.rules.options import Parsed

if TYPE_CHECKING:
    from guardsh.flow.walk import Walker

_FAMILY = lazy.pattern(
    r"(mkfs|newfs)[._].*|(python|pypy|pip|perl|ruby|php|node|lua)[\d.]+|g(rm|cp|mv|dd|find|sed|tar|make|awk|xargs)"
)


def program_name(path: str) -> str:
    """The name that rules use: no folder, no version, no `g` for GNU, and lower case as on a macOS disk."""
    name = posixpath.basename(path).strip("\ufeff\r").lower().removesuffix(".exe")
    match = _FAMILY.fullmatch(name)
    return match[match.lastindex or 0] if match else name


class Call:
    def __init__(self, walker: Walker, name: Value, arguments: Sequence[Value], context: Context) -> None:
        self.walker = walker
        self.files = walker.files
        self.name = name
        self.program = program_name(name.text)
        self.arguments = arguments
        self.context = context
        self.was_read = False  # it is a script, and what it does has been judged

    @cached_property
    def parsed(self) -> Parsed:
        parsed = self.walker.book.program(self.program).parse(self.arguments)
        parsed.variable = self._variable
        return parsed

    def _variable(self, name: str) -> Sequence[Value]:
        """Its value in the program's environment, if every branch agrees on one."""
        choices = self.context.state.exported(name)
        return choices[0][:1] if len(choices) == 1 else ()

    def effect(self, kind: str, *targets: Value, content: Value = EMPTY, recursive: bool = False) -> None:
        self.walker.effect(Effect(kind, targets, content, recursive), self.context)

    def unseen(self, reason: str) -> None:
        """Lists something as not analyzed. That alone does not stop the command."""
        self.walker.observer.unseen(reason, self.context)

    def read(self, path: Value) -> Value:
        """A file's content for data flow: its marks, and its text only if the command wrote it."""
        return self.files.read(path, self.context)

    def load(self, path: Value) -> Value:
        """A file's content with its text, where that can be had."""
        return self.files.load(self.read(path))

    def prints(self, *outputs: Value) -> Outcome:
        """The outcome for a program that shows this text as it is."""
        for output in outputs if not self.context.captured else ():
            if output.origins:
                self.effect("print", self.name, content=output)
        return Outcome(outputs)

    def child(
        self,
        variables: Mapping[str, Value] = {},
        *,
        directory: Value | None = None,
        clean: bool = False,
        host: str = "",
    ) -> Context:
        """The context of a process that this one starts. `clean` drops the environment; `host` leaves this disk."""
        parent = self.context
        state = State(_elsewhere if host else (lambda key: UNSET) if clean else parent.state.exported)
        context = parent._replace(state=state, via=(*parent.via, self.program), host=host or parent.host, tested=False)
        if not host:
            state.set(CWD, parent.state.get(CWD))
        if directory is not None:
            state.set(CWD, limited((Value(posixpath.normpath(path)),) for path in self.files.paths(directory, context)))
        for name, value in variables.items():
            self.walker.effect(Effect("assign", (Value(name),), value), context)
            state.put(name, value)
            state.set("export " + name, ON)
        return context

    def run(self, argv: Sequence[Value], context: Context | None = None) -> Outcome:
        """Judges a program that this one starts directly."""
        from guardsh.flow.commands import external

        if not argv:
            return Outcome((EMPTY,))
        with self.walker.budget:
            return Outcome(external(self.walker, argv, context or self.child()).output)

    def shell(
        self,
        script: Value,
        arguments: Sequence[Value] = (),
        context: Context | None = None,
        file: str = "",
        line: int = 0,
    ) -> Outcome:
        """Judges text that this program gives to a new shell. `arguments` starts with `$0`."""
        context = context or self.child()
        key = ("script", script.text, *(value.text for value in (*arguments, *context.directories)))
        if key in self.walker.active or (file and sum(each[:2] == key[:2] for each in self.walker.active) > 2):
            return Outcome()
        self.walker.begin(context.state, arguments[0] if arguments else Value("sh"), arguments[1:])
        with self.walker.entered(*key):
            output = self.walker.run_text(script, context, file, line).output
            self.walker.run_traps(context)
        return Outcome(output)


def _elsewhere(key: str) -> Choices:
    if key in ("HOME", CWD):
        return ((Value("~" if key == "HOME" else "~/."),),)
    return ANYTHING if key.isidentifier() and key != "BASH_ENV" else UNSET
