"""Acts on a result: asks if the profile allows asking, records the decision, and explains a refusal."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guardsh import report
from guardsh.audit import store
from guardsh.audit.record import make_record
from guardsh.config import Config
from guardsh.result import ALLOW, REQUIRE_APPROVAL, Request, Result

_ASK_A_PERSON = "Use the safer way, or ask the user to run it. Do not reword it to get past the guard."


def complain(message: str | bytes) -> None:
    """Writes to standard error, which may be closed."""
    with contextlib.suppress(OSError):
        os.write(2, message if isinstance(message, bytes) else (message + "\n").encode(errors="backslashreplace"))


class Gate(NamedTuple):
    config: Config
    environment: Mapping[str, str]
    directory: str
    arguments: Sequence[str] = ()
    script: str = ""

    def request(self, command: str) -> Request:
        return Request.from_environment(command, self.environment)._replace(working_directory=self.directory)

    def clears(self, command: str, result: Result, *, rest: str = "nothing was run") -> bool:
        """Whether the command may run. `rest` says what a refusal leaves undone."""
        answer = None
        if result.action == REQUIRE_APPROVAL and self.config.profile == "dev":
            from guardsh.shell import prompt

            with prompt.foreground_terminal() as terminal:
                if terminal is not None:
                    answer = prompt.ask(terminal, result, command, self.config.prompt_timeout, self.environment)
        if answer is not None:
            decision = "approved" if answer else "denied"
        else:
            decision = {ALLOW: "allowed", REQUIRE_APPROVAL: "pending"}.get(result.action, "blocked")
        recorded = self.record(command, result, decision, prompted=answer is not None)
        if decision in ("allowed", "approved"):
            return recorded or self.config.profile != "ci"
        self._explain(result, decision, rest)
        return False

    def record(self, command: str, result: Result, decision: str, *, prompted: bool = False) -> bool:
        config = self.config
        record = make_record(
            self.request(command),
            result,
            config,
            decision,
            prompted=prompted,
            script=self.script,
            arguments=self.arguments,
        )
        try:
            store.append(config.audit_log, record, config.audit_max_bytes)
        except OSError as error:
            level = "refused, because the ci profile needs a record" if config.profile == "ci" else "warning"
            complain(
                report.printable(f"guardsh: {level}: cannot write the audit log {config.audit_log}: {error.strerror}")
            )
            return False
        return True

    def _explain(self, result: Result, decision: str, rest: str) -> None:
        unicode, profile = report.speaks_unicode(self.environment), self.config.profile
        if decision == "denied":
            complain(
                report.printable(f"guardsh: refused at the prompt, {rest}. {result.user_message}", unicode=unicode)
            )
            return
        if decision == "blocked":
            why = f"The {profile} profile blocks this."
        elif profile == "agent":
            why = "This needs a person's approval, and the agent profile never prompts."
        else:
            why = "This needs a person's approval, and there is no terminal to ask on."
        advice = "Mend the syntax, or split it into simpler commands." if result.unreadable else _ASK_A_PERSON
        lines = [
            report.plain(result, unicode=unicode),
            f"guardsh: refused, {rest}. {why}" + f" {advice}" * (profile != "ci"),
        ]
        lines += [
            report.printable(f"guardsh: {each} is ignored until `guardsh trust`", unicode=unicode)
            for each in self.config.ignored
        ]
        complain("\n".join(lines))
