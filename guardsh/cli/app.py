"""The `guardsh SUBCOMMAND` command line."""

import signal
import sys
from collections.abc import Sequence

import typer

from guardsh.cli import approvals, audit, common, rules, scan, trust
from guardsh.tomlfile import SettingsError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("scan")(scan.scan)
app.command("approvals")(approvals.approvals)
app.command("approve")(approvals.approve)
app.command("deny")(approvals.deny)
app.add_typer(audit.app, name="audit")
app.add_typer(rules.app, name="rules")
app.command("trust")(trust.trust)


def main(arguments: Sequence[str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `guardsh audit list | head` ends quietly
    try:
        app(list(arguments), prog_name="guardsh")
    except SettingsError as error:
        common.warn(str(error))
        sys.exit(1)
    except OSError as error:
        common.warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
