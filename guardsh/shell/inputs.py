"""Guards whichever input bash's arguments select: a `-c` string, a script file, or standard input."""

import os
import re
import stat
from collections.abc import Sequence

from guardsh import config as configuration
from guardsh.limits import MAX_TEXT_BYTES
from guardsh.report import printable
from guardsh.result import ALLOW, refusal
from guardsh.rules.book import Rulebook
from guardsh.scan import Scanner, current_directory
from guardsh.shell.bash import Bash, caller_environment, find_bash
from guardsh.shell.gate import Gate, complain
from guardsh.shell.main import REFUSED
from guardsh.syntax.arguments import BashArguments, parse_arguments
from guardsh.tomlfile import SettingsError

SYNTAX_ERROR = 2
_MAY_SET_EXTGLOB = re.compile(r"extglob|\bsource\b|(?:^|[\s;&|])\.\s")


def run(arguments: Sequence[str]) -> int:
    """Becomes bash, or returns the status to exit with."""
    environment = caller_environment()
    directory = current_directory(environment)
    options = parse_arguments(arguments)
    source = options.source(len(arguments))
    operands = arguments[options.first :]
    errors: list[SettingsError] = []
    config = configuration.load(environment, directory, errors)
    gate = Gate(config, environment, directory, operands if source == "stdin" else operands[1:])
    try:
        if errors:
            raise errors[0]
        bash = Bash(find_bash(config.bash, environment), environment)
        shell = _Shell(bash, gate, Rulebook(configuration.rule_folders()), arguments, options)
    except SettingsError as error:
        gate.record(operands[0] if operands and source != "stdin" else "", refusal(str(error)), "blocked")
        complain(printable(f"guardsh: refused, nothing was run: {error}"))
        return REFUSED
    interactive = "i" in options.flags or (source == "stdin" and os.isatty(0))
    if (
        options.flags & {"help", "version"}
        or ("n" in options.flags and not interactive)
        or (source == "string" and not operands)
    ):
        bash.become(arguments)  # bash runs nothing
    if source == "string":
        return shell.string(operands[0])
    return shell.file(operands[0]) if source == "file" else shell.standard_input()


class _Shell:
    def __init__(
        self, bash: Bash, gate: Gate, book: Rulebook, arguments: Sequence[str], options: BashArguments
    ) -> None:
        self._bash = bash
        self._gate = gate
        self._book = book
        self._arguments = arguments
        self._options = options

    def _new_scanner(self) -> Scanner:
        gate = self._gate
        return Scanner(gate.config, self._book, gate.environment, gate.directory, self._arguments)

    def string(self, command: str) -> int:
        result = self._new_scanner().scan(self._gate.request(command))
        # Bash runs each line as it reads it, so only in a string of several can anything precede a syntax error.
        if result.unreadable or result.action != ALLOW or "\n" in command.strip():
            name = self._gate.arguments[:1]
            rejection = self._bash.check([*self._grammar(command), "-c", "--", command, *name], translated=True)
            if rejection:
                self._gate.record(command, result, "blocked")
                complain(rejection.message)
                return SYNTAX_ERROR
        if not self._gate.clears(command, result):
            return REFUSED
        self._bash.become(self._arguments)

    def _grammar(self, command: str) -> list[str]:
        """The options that change what parses. A check cannot run the line that turns `extglob` on."""
        flags, environment = self._options.flags, self._bash.environment
        started_with = (
            flags & {"-o extglob", "l", "login", "i"} or "BASH_ENV" in environment or "BASHOPTS" in environment
        )
        posix = ["-o", "posix"] if flags & {"posix", "-o posix"} else []
        return [*posix, *(["-O", "extglob"] if started_with or _MAY_SET_EXTGLOB.search(command) else [])]

    def file(self, name: str) -> int:
        path = _find_script(name, self._bash.environment.get("PATH", ""))
        try:
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                start = file.tell() if stat.S_ISREG(status.st_mode) else None
                data = file.read(MAX_TEXT_BYTES + 1)
                if start is not None:
                    file.seek(start)  # on macOS, /dev/fd/N shares its offset with N
        except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError):
            self._bash.become(self._arguments)  # bash cannot read it either, and says so in its own words
        except OSError as error:
            complain(printable(f"guardsh: {name}: {error.strerror}"))
            return REFUSED
        text, gate = os.fsdecode(data), self._gate._replace(script=name)
        if not gate.clears(text, self._new_scanner().scan(gate.request(text), file=name)):
            return REFUSED
        if start is None and not (stat.S_ISCHR(status.st_mode) and not data):
            from guardsh.shell.replay import replay

            if len(data) > MAX_TEXT_BYTES or not replay(path, status, data):
                complain(printable(f"guardsh: refused, nothing was run: {name} cannot be given back to bash once read"))
                return REFUSED
        self._bash.become(self._arguments)

    def standard_input(self) -> int:
        from guardsh.shell.stream import Feeder

        try:
            status = os.fstat(0)
        except OSError:
            self._bash.become(self._arguments)  # closed, so there is nothing to run
        if os.isatty(0):
            return self._interactive()
        if stat.S_ISREG(status.st_mode):
            text = os.fsdecode(os.pread(0, MAX_TEXT_BYTES + 1, os.lseek(0, 0, os.SEEK_CUR)))
            scanner = self._new_scanner()
            result = scanner.scan(self._gate.request(text))
            # A script that reads its own input holds data among its commands, which only running it tells apart.
            holds_data = "data" in scanner.walker.input_readers or (result.unreadable and re.search(r"\bread\b", text))
            if not holds_data:
                if not self._gate.clears(text, result):
                    return REFUSED
                self._bash.become(self._arguments)
        Feeder(self._bash, self._gate, self._new_scanner()).start()
        self._bash.become(self._arguments)

    def _interactive(self) -> int:
        note = "an interactive shell is not guarded, so what is typed in it cannot be scanned"
        result = refusal(note)
        if self._gate.config.profile in ("agent", "ci"):
            self._gate.record("", result, "blocked")
            complain(f"guardsh: refused: {note}. Use `guardsh -c COMMAND`.")
            return REFUSED
        self._gate.record("", result, "allowed")
        complain("guardsh: WARNING: this interactive bash is NOT GUARDED. Only -c, script files and piped scripts are.")
        self._bash.become(self._arguments)


def _find_script(name: str, search_path: str) -> str:
    """As bash does: the name as given, or else, if it has no slash, the first readable file on PATH."""
    if "/" in name or os.path.exists(name):
        return name
    paths = (os.path.join(os.path.expanduser(folder), name) for folder in search_path.split(":"))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)), name)
