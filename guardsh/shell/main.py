"""The `guardsh` program: a subcommand, or else bash with a scan in front."""

import os
import signal
import sys

from guardsh.syntax.arguments import SUBCOMMANDS

REFUSED = 126
_USAGE = """\
usage: guardsh [bash options] -c STRING [NAME [ARG...]]
       guardsh [bash options] FILE [ARG...]
       guardsh [bash options] < SCRIPT
       guardsh {scan,audit,rules,trust} --help

Scans the commands, asks if they are dangerous, records the decision, and runs bash.
A refusal exits 126. See guardsh(1), and `bash --help` for the options."""


def main() -> None:
    arguments = sys.argv[1:]
    if os.path.basename(sys.argv[0]).lstrip("-") != "bash" and arguments:
        if arguments[0] in SUBCOMMANDS:
            from guardsh.cli import app

            return app.main(arguments)
        if arguments == ["--help"]:
            return print(_USAGE)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # die as bash would, with no traceback
    try:
        from guardsh.shell.inputs import run

        status = run(arguments)
    except Exception as error:  # whatever broke, even an import, the command must not run
        from guardsh.crash import describe_crash

        sys.stderr.write(f"guardsh: refused, nothing was run: internal error: {describe_crash(error)}\n")
        status = REFUSED
    sys.exit(status)
