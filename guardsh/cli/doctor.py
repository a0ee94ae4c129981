"""`guardsh doctor`: proof of what is guarded."""

import sys
from itertools import chain
from typing import Annotated

import typer

from guardsh.cli import common
from guardsh.redact import redact
from guardsh.scan import current_directory
from guardsh.shell.caller import caller_environment


def doctor(
    stop_resident: Annotated[bool, typer.Option("--stop-resident", help="Only stop the resident scanner.")] = False,
) -> None:
    """Send a harmless probe through each wiring, and show the settings. Exits 1 if a wiring or a setting is broken."""
    from guardsh.agents import doctor_hooks, doctor_shells, wiring
    from guardsh.agents.doctor import Installation
    from guardsh.resident import control

    environment = caller_environment()
    if stop_resident:
        process = control.stop(wiring.program(), environment)
        return common.say(f"Stopped the resident, process {process}." if process else "No resident is running.")
    directory = current_directory(environment)
    installation = Installation(environment, directory)
    problems = 0
    for fact in installation.facts():
        _say(f"{fact.name:<10} {fact.text}")
        problems += fact.broken
    _say("")
    for check in chain(
        doctor_hooks.checks(environment, directory), doctor_shells.checks(environment, installation.bash)
    ):
        _say(f"{'guarded' if check.guarded else 'not guarded':<12} {check.name}: {check.detail}")
        if not check.guarded:
            _say(f"{'':<12} fix: {check.fix}")
            problems += check.wired
    if problems:
        common.fail(f"{problems} {'thing that is' if problems == 1 else 'things that are'} set up did not work", 1)
    return None


def _say(line: str) -> None:
    common.say(redact(line).replace("\n", "\\n"))
    sys.stdout.flush()
