"""Finds the real bash, and becomes it with nothing of Python left behind."""

import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from guardsh.tomlfile import SettingsError

# Never PATH or $SHELL: either may lead back to guardsh.
_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin")
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
_STILL_OPEN = re.compile(rb"unexpected (?:end of file|EOF)|delimited by end-of-file")


def caller_environment() -> dict[str, str]:
    """The environment as the caller gave it. In the C locale, Python sets LC_CTYPE before any of our code runs."""
    environment = dict(os.environ)
    if environment.get("LC_CTYPE") not in _COERCED_LOCALES:
        return environment
    try:
        with open("/proc/self/environ", "rb") as file:
            original = next((entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")), None)
    except OSError:
        if not sys.flags.utf8_mode:  # which Python turns on whenever it coerces
            return environment
        original = None
    if original is None:
        del environment["LC_CTYPE"]
    else:
        environment["LC_CTYPE"] = os.fsdecode(original.partition(b"=")[2])
    return environment


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(4096)


def _leads_back(path: str, environment: Mapping[str, str], depth: int = 3) -> bool:
    """Whether this is guardsh, or a script that names it, directly or through a `bash` on PATH."""
    head = _head(path)
    if not head.startswith(b"#!"):
        return head[:4].isascii() and not head.startswith(b"\x7fELF")  # text with no `#!` cannot be run at all
    from shutil import which

    for word in set(re.findall(r"[\w./+-]+", os.fsdecode(head))):
        name = os.path.basename(word)
        if name == "guardsh" or word.startswith("guardsh."):
            return True
        other = which(word, path=environment.get("PATH")) if name == "bash" or "/" in word else None
        if other and not os.path.samefile(other, path) and (not depth or _leads_back(other, environment, depth - 1)):
            return True
    return False


def find_bash(configured: str | None, environment: Mapping[str, str]) -> str:
    def usable(path: str) -> bool:
        return os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)

    if configured:
        if not os.path.isabs(configured) or not usable(configured):
            raise SettingsError(
                f"the `bash` setting (GUARDSH_BASH) is not the absolute path of a program: {configured}"
            )
        if _leads_back(configured, environment):
            raise SettingsError(f"the `bash` setting (GUARDSH_BASH) leads back to guardsh itself: {configured}")
        return configured
    for path in (folder + "/bash" for folder in _FOLDERS):
        if usable(path) and not _head(path).startswith(b"#!"):
            return path
    raise SettingsError("no real bash was found; set GUARDSH_BASH to its absolute path")


class Rejection(NamedTuple):
    message: bytes

    @property
    def unfinished(self) -> bool:
        return bool(_STILL_OPEN.search(self.message))


class Bash(NamedTuple):
    path: str
    environment: Mapping[str, str]

    def become(self, arguments: Sequence[str]) -> NoReturn:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores both, and exec would keep that
            signal.signal(number, signal.SIG_DFL)
        # os.execve refuses a variable with no name, which bash would only pass along.
        os.execve(self.path, [self.path, *arguments], {name: text for name, text in self.environment.items() if name})

    def check(self, arguments: Sequence[str], script: bytes = b"", *, translated: bool = False) -> Rejection | None:
        """What `bash -n` says against the text. With no start-up files and no environment to speak of, nothing runs."""
        import subprocess

        locale = {name: text for name, text in self.environment.items() if name.startswith(("LANG", "LC_"))}
        command = [self.path, "--norc", "-n", *arguments]
        done = subprocess.run(command, input=script, capture_output=True, env=locale if translated else {})
        fatal = done.returncode or re.search(rb"syntax error|conditional \w+ operator", done.stderr)
        return Rejection(done.stderr) if fatal or (script and _STILL_OPEN.search(done.stderr)) else None
