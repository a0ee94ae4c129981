"""The tree that both readers produce. Spans are character offsets into the text, end excluded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]


@dataclass(slots=True)
class Text:
    value: str
    quoted: bool


@dataclass(slots=True)
class Parameter:
    """`${[prefix]name[[subscript]][operator argument]}`, or `$name`, for which `argument` is None."""

    name: str
    quoted: bool
    prefix: str = ""
    subscript: Word | None = None
    operator: str = ""
    argument: Word | None = None


@dataclass(slots=True)
class Substitution:
    """A command inside a word. `opener` is `$(` (also for backticks), `<(` or `>(`."""

    opener: str
    body: Node
    quoted: bool


@dataclass(slots=True)
class Arithmetic:
    expression: Word


Part: TypeAlias = Text | Parameter | Substitution | Arithmetic
Word: TypeAlias = tuple[Part, ...]


@dataclass(slots=True)
class Assignment:
    name: str
    subscript: Word | None
    append: bool
    values: tuple[Word, ...]
    array: bool


@dataclass(slots=True)
class Redirect:
    """A heredoc's `target` is its body, which is filled in when the end of the line is reached."""

    descriptor: str
    operator: str
    target: Word


@dataclass(slots=True)
class Simple:
    """`words` holds an Assignment only for an argument of `declare`, `export` and their kin."""

    assignments: tuple[Assignment, ...]
    words: tuple[Word | Assignment, ...]
    redirects: tuple[Redirect, ...]
    span: Span


@dataclass(slots=True)
class Pipeline:
    commands: tuple[Node, ...]
    negated: bool
    span: Span


@dataclass(slots=True)
class AndOr:
    first: Node
    rest: tuple[tuple[str, Node], ...]


@dataclass(slots=True)
class Sequence:
    """`end` is where the last command stops, before any separator, comment or heredoc body."""

    commands: tuple[Node, ...]
    end: int


@dataclass(slots=True)
class Subshell:
    body: Node
    background: bool = False


@dataclass(slots=True)
class If:
    clauses: tuple[tuple[Node, Node], ...]
    otherwise: Node | None


@dataclass(slots=True)
class While:
    condition: Node
    body: Node


@dataclass(slots=True)
class For:
    """`for` and `select`. `words` is None where the loop runs over the positional parameters."""

    name: str
    words: tuple[Word, ...] | None
    body: Node


@dataclass(slots=True)
class Case:
    """Each arm is its patterns, its body and its terminator."""

    subject: Word
    arms: tuple[tuple[tuple[Word, ...], Node, str], ...]


@dataclass(slots=True)
class Function:
    name: str
    body: Node
    span: Span


@dataclass(slots=True)
class Test:
    """`[[ ]]` with its words and operators, or `(( ))` with one arithmetic word."""

    words: tuple[Word, ...]
    span: Span


@dataclass(slots=True)
class Redirected:
    body: Node
    redirects: tuple[Redirect, ...]
    span: Span


Node: TypeAlias = (
    Simple | Pipeline | AndOr | Sequence | Subshell | If | While | For | Case | Function | Test | Redirected
)


def bare(word: Word | Assignment) -> str | None:
    """The word's text if it has no quoting and no expansion, as a keyword or an alias must."""
    if isinstance(word, tuple) and len(word) == 1 and isinstance(word[0], Text) and not word[0].quoted:
        return word[0].value
    return None
