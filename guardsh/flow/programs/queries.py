"""Statements given to a database client, by flag, heredoc or file."""

from collections.abc import Sequence

from guardsh.flow.call import Call
from guardsh.flow.values import Value


def report(call: Call, language: str, texts: Sequence[Value], files: Sequence[Value]) -> None:
    for text in (*texts, *map(call.load, files)):
        call.effect("query", Value(language), content=text)
