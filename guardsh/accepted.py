"""Findings that someone reviewed and accepted in the configuration, so that a pipeline can go from observe to ci."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from guardsh.lazy import NamedTuple
from guardsh.redact import redact
from guardsh.result import STRICT, Finding
from guardsh.tomlfile import Table

_KEYS = dict.fromkeys(("rule", "command", "file", "reason"), str)


class Acceptance(NamedTuple):
    rule: str
    reason: str
    command: str = ""
    file: str = ""

    @classmethod
    def of(cls, table: Table) -> Acceptance:
        table.check(_KEYS)
        for keys in (("rule",), ("reason",), ("command", "file")):
            if not any(table.data.get(key, "").strip() for key in keys):
                table.fail("", "an `[[accept]]` table needs " + " or ".join(f"`{key}`" for key in keys))
        return cls(**table.data)

    def covers(self, finding: Finding, text: str) -> bool:
        if finding.rule != self.rule or finding.analyzer == STRICT:
            return False
        if self.file and not f"/{finding.file}".endswith("/" + self.file.removeprefix("./").lstrip("/")):
            return False
        start, end = finding.span
        lines = text[text.rfind("\n", 0, start) + 1 : end] + text[end:].partition("\n")[0]
        return not self.command or _words(self.command) in map(_words, (text[start:end], lines, text))


def _words(command: str) -> list[str]:
    """Redacted, so that a command copied from the audit trail matches."""
    return redact(command).replace("\\\n", " ").split()


def applied(accepted: Sequence[Acceptance], findings: Iterable[Finding], text: str) -> Iterator[Finding]:
    """An accepted finding stays in the result and the trail, with its reason, and scores 1."""
    for finding in findings:
        match = next((each for each in accepted if each.covers(finding, text)), None)
        yield finding._replace(score=1, message=f"{finding.message} (accepted: {match.reason})") if match else finding
