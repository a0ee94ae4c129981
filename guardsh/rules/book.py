"""All the rules, indexed by program and by effect.

Users' files are checked whole at every start. The built-in ones are checked by the tests, and only the tables that a
command needs are parsed: parsing them all would take longer than the rest of a scan.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from guardsh.flow.call import program_name
from guardsh.flow.values import Value
from guardsh.rules import format as tables
from guardsh.rules.format import Behaviour, Rule
from guardsh.rules.options import Grammar, Parsed, parse
from guardsh.tomlfile import SettingsError, Table, read_text, suggestion

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_INDEXED = re.compile(r'^(?:id = "(.*)"|(programs|effect) = (\[[^]]*\]|".*"))', re.MULTILINE)
ANY_OTHER_PROGRAM = "*"


class _Entry:
    """One table. A built-in one is held as its text until it is needed."""

    def __init__(self, kind: str, path: str, source: str | Table) -> None:
        self.kind = kind
        self._path = path
        self._source = source

    @cached_property
    def table(self) -> Table:
        source = self._source
        return source if isinstance(source, Table) else Table.parse(source, self._path).tables(self.kind)[0]

    @cached_property
    def rule(self) -> Rule:
        return tables.make_rule(self.table)

    @cached_property
    def behaviour(self) -> Behaviour:
        return tables.make_behaviour(self.table)


class Program(NamedTuple):
    grammar: Grammar
    subgrammars: list[tuple[Sequence[str], Grammar]]
    behaviours: list[Behaviour]
    rules: list[Rule]

    def parse(self, arguments: Sequence[Value], *, greedy: bool = False) -> Parsed:
        return parse(arguments, self.grammar, self.subgrammars, greedy=greedy)


def builtin_folder() -> str:
    """In a wheel the rules are inside the package; in a checkout they are beside it."""
    inside = os.path.join(_PACKAGE, "rules.d")
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), "rules.d")


def rule_files(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise SettingsError(f"{folder}: {error.strerror}") from None
    return [os.path.join(folder, name) for name in names if name.lower().endswith(".toml") and not name.startswith(".")]


@cache
def _builtin() -> tuple[dict[str, _Entry], dict[str, list[_Entry]]]:
    by_id = {}
    by_subject = defaultdict(list)
    for path in rule_files(builtin_folder()):
        for text in ("\n" + read_text(path)).split("\n[[")[1:]:
            entry = _Entry(text[: text.index("]")], path, "[[" + text)
            for identifier, key, names in _INDEXED.findall(text):
                if identifier:
                    by_id[identifier] = entry
                for name in names.split('"')[1::2]:
                    by_subject[f"{key} {name}"].append(entry)
    if not by_id:
        raise SettingsError(f"{builtin_folder()}: the built-in rules are missing; reinstall guardsh")
    return by_id, dict(by_subject)


class Rulebook:
    def __init__(self, folders: Sequence[str] = ()) -> None:
        """`folders` are laid over the built-in rules in order. Raises SettingsError for a broken file."""
        by_id, by_subject = _builtin()
        self._by_id, self._by_subject = dict(by_id), dict(by_subject)
        self._replaced: set[_Entry] = set()
        self._programs: dict[str, Program] = {}
        self._effects: dict[str, list[Rule]] = {}
        for path in (path for folder in folders for path in rule_files(folder)):
            self._add_file(path)

    def _add_file(self, path: str) -> None:
        file = Table.parse(read_text(path), path)
        for key in file.data.keys() - {"rule", "program"}:
            file.fail(key, f"unknown table `{key}`; {suggestion(key, ('rule', 'program'))}")
        for table in file.tables("program"):
            tables.check_program(table)
            self._index(_Entry("program", path, table))
        for table in file.tables("rule"):
            tables.check_rule(table)
            if earlier := self._by_id.get(table.data["id"]):
                self._replaced.add(earlier)
                table.data = {**earlier.table.data, **table.data}
            tables.check_complete(table, self._by_id)
            self._by_id[table.data["id"]] = self._index(_Entry("rule", path, table))

    def _index(self, entry: _Entry) -> _Entry:
        subjects = [f"programs {program_name(name)}" for name in entry.table.texts("programs")]
        for subject in (*subjects, *(f"effect {name}" for name in entry.table.texts("effect"))):
            self._by_subject[subject] = [*self._by_subject.get(subject, ()), entry]
        return entry

    def _entries(self, subject: str, kind: str) -> Iterator[_Entry]:
        return (each for each in self._by_subject.get(subject, ()) if each.kind == kind and each not in self._replaced)

    def _rules(self, subject: str) -> list[Rule]:
        return [entry.rule for entry in self._entries(subject, "rule") if entry.rule.enabled]

    def names(self, program: str) -> bool:
        return "programs " + program in self._by_subject

    def program(self, name: str) -> Program:
        name = name if self.names(name) else ANY_OTHER_PROGRAM
        if name not in self._programs:
            behaviours = [entry.behaviour for entry in self._entries("programs " + name, "program")]
            grammar, subgrammars = Grammar({}), list[tuple[Sequence[str], Grammar]]()
            for behaviour in behaviours:
                if behaviour.match.subcommands == ((),):
                    grammar = grammar.extended(behaviour.grammar)
                elif behaviour.grammar != Grammar({}):
                    subgrammars += [(words, behaviour.grammar) for words in behaviour.match.subcommands]
            acting = [each for each in behaviours if each.selectors or each.output or each.runs is not None]
            self._programs[name] = Program(grammar, subgrammars, acting, self._rules("programs " + name))
        return self._programs[name]

    def effect_rules(self, kind: str) -> list[Rule]:
        if kind not in self._effects:
            self._effects[kind] = self._rules("effect " + kind)
        return self._effects[kind]

    def all_rules(self) -> list[Rule]:
        """Every rule by id, the disabled ones too."""
        return [self._by_id[identifier].rule for identifier in sorted(self._by_id)]
