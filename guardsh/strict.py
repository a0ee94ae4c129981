"""The `strict` profile: only listed programs, only inside listed directories, and a few patterns never."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from guardsh.config import Config
from guardsh.evidence.repository import find_root
from guardsh.flow.builtins import BUILTINS
from guardsh.flow.call import Call, program_name
from guardsh.flow.context import FILE_EFFECTS, Context, Effect, Observer
from guardsh.flow.files import Files, matching, within
from guardsh.flow.values import GLOB, HOLE, UNKNOWN, Value
from guardsh.redact import redact
from guardsh.result import STRICT, Finding, Result

# By the end of its rule's id: the pattern's name, and the finding's category.
_PATTERNS = {
    "rm-rf": ("rm -rf", "destructive"),
    "sudo": ("sudo", "privilege"),
    "chmod-777": ("chmod 777", "privilege"),
    "device": ("writing to a device", "destructive"),
    "mkfs": ("mkfs", "destructive"),
    "dd": ("dd if=", "destructive"),
    "fork-bomb": ("fork bomb", "destructive"),
    "download-to-shell": ("download piped to a shell", "remote-code"),
}
_LISTS = {
    "program": "not in allowed_commands",
    "directory": "outside allowed_directories",
    "unseen": "not analyzed",
}
_STREAMS = re.compile(r"/dev/(?:null|tty|std(?:in|out|err)|fd/\d+)|/proc/self/fd/[012]")
_PROGRAM_FOLDERS = re.compile(r"(?:/usr(?:/local)?|/opt/homebrew)?/s?bin|(?:.*/)?(?:\.?venv/bin|node_modules/\.bin)")
_DIRECTORY_OPTIONS = {
    "git": ("-C", "--git-dir", "--work-tree"),
    **dict.fromkeys(("make", "npm", "pnpm", "yarn"), ("-C", "--prefix", "--cwd")),
}
_MAX_FINDINGS = 40


def blocked_pattern(result: Result) -> str:
    """The name of what a refusal is for: an always-blocked pattern, or else a list, a rule or the lack of a scan."""
    kinds = [finding.rule.removeprefix("strict.") for finding in result.findings if finding.analyzer == STRICT]
    names = [_PATTERNS[kind][0] for kind in kinds if kind in _PATTERNS]
    names += [name for kind, name in _LISTS.items() if kind in kinds]
    if names or (result.findings and not result.unreadable):
        return names[0] if names else result.findings[0].rule
    return "not analyzed"


class Warden:
    """Hears the walk on its way to the judge, and adds a finding for each thing that the profile does not allow."""

    def __init__(
        self, judge: Observer, files: Files, config: Config, environment: Mapping[str, str], directory: str
    ) -> None:
        self._judge = judge
        self._files = files
        self._start = directory
        self._path = set(environment.get("PATH", "").split(":"))
        self._commands = [entry.split() for entry in config.allowed_commands]
        self._folders = list(map(os.path.realpath, config.allowed_directories or [find_root(directory) or directory]))
        self.reset()

    def reset(self) -> None:
        self.findings: dict[str, Finding] = {}
        if not self._is_inside(os.path.realpath(self._start)):
            self._add("directory", f"starts in {self._start}, which is {_LISTS['directory']}", None)

    def _add(self, kind: str, message: str, context: Context | None) -> None:
        if (context and context.dormant) or (len(self.findings) >= _MAX_FINDINGS and kind not in _PATTERNS):
            return
        message = redact(message.replace(HOLE, "…"))[:300]
        file = context.source.file or None if context else None
        place = (
            (context.outer_span, None, file, context.line if file else None) if context else ((0, 0), None, None, None)
        )
        category, score = (_PATTERNS[kind][1], 8) if kind in _PATTERNS else ("info", 7)
        self.findings.setdefault(message, Finding(STRICT, f"strict.{kind}", category, score, message, None, *place))

    def _pattern(self, kind: str, context: Context) -> None:
        self._add(kind, f"is always blocked under strict: {_PATTERNS[kind][0]}", context)

    def unseen(self, reason: str, context: Context, *, unreadable: bool = False) -> None:
        self._judge.unseen(reason, context, unreadable=unreadable)
        if not unreadable:
            self._add("unseen", f"may run a program that is {_LISTS['program']}: {reason}", context)

    def invocation(self, call: Call) -> None:
        self._judge.invocation(call)
        if kind := _always_blocked(call):
            self._pattern(kind, call.context)
        elif not self._is_listed(call):
            self._add("program", f"runs {call.name.text}, which is {_LISTS['program']}", call.context)
        self._confine("runs in", [Value(".")], call.context)
        self._confine("works in", _directories(call), call.context)

    def effect(self, effect: Effect, context: Context) -> None:
        self._judge.effect(effect, context)
        if effect.kind == "fork-bomb":
            self._pattern("fork-bomb", context)
        elif effect.kind == "execute" and effect.content.mark("download"):
            self._pattern("download-to-shell", context)
        elif effect.kind == "assign" and effect.targets[0].text == "PATH":
            for folder in set(effect.content.text.split(":")) - self._path:
                if not _PROGRAM_FOLDERS.fullmatch(folder):
                    self._add(
                        "program", f"looks for programs in {folder or '.'}, which is {_LISTS['program']}", context
                    )
        elif effect.kind in FILE_EFFECTS:
            self._confine("changes", effect.targets, context, kind=effect.kind)

    def _is_listed(self, call: Call) -> bool:
        if call.name.text in BUILTINS:  # these only steer the shell, and what they run is heard in its turn
            return True
        folder = posixpath.dirname(call.name.text)
        by_name = not folder or bool(_PROGRAM_FOLDERS.fullmatch(posixpath.normpath(folder)))
        arguments = [value.text for value in call.arguments]
        for name, *words in self._commands:
            same = name == call.name.text or (by_name and "/" not in name and program_name(name) == call.program)
            if same and arguments[: len(words)] == words:
                return True
        return False

    def _confine(self, verb: str, targets: Iterable[Value], context: Context, kind: str = "") -> None:
        writes = kind in ("write", "overwrite")
        for target in targets:
            for path in self._files.paths(target, context):
                if writes and _STREAMS.fullmatch(posixpath.normpath(path)):
                    continue
                for each in (matching(path) if GLOB in target.marks else []) or [path]:
                    real = self._files.follow(each, last=kind not in ("delete", "move"))
                    unknown = HOLE in each and not target.mark("found")  # which could be `../..`
                    if writes and within(real, "/dev") and not within(real, "/dev/shm") and real != os.devnull:
                        self._pattern("device", context)
                    elif context.host or unknown or not (self._is_inside(real) or real == os.devnull):
                        shown = target.text if unknown or context.host else real
                        self._add("directory", f"{verb} {shown}, which is {_LISTS['directory']}", context)

    def _is_inside(self, path: str) -> bool:
        return any(within(path, folder) for folder in self._folders)


def _always_blocked(call: Call) -> str | None:
    match call.program:
        case "rm" if call.parsed.has("-r") and (call.parsed.has("-f") or call.parsed.has("--force")):
            return "rm-rf"
        case "sudo" | "doas" | "pkexec" | "run0" | "su":
            return "sudo"
        case "chmod" if any(
            re.fullmatch(r"0*[0-7]?777|(a|ugo)[+=]rwx", each.text) for each in call.parsed.operands[:1]
        ):
            return "chmod-777"
        case "mkfs" | "mke2fs" | "newfs":
            return "mkfs"
        case "dd" if any(each.text.startswith("if=") for each in call.arguments):
            return "dd"
    return None


def _directories(call: Call) -> Iterator[Value]:
    """Those that the call enters, makes or is told to work in."""
    if call.program in ("cd", "pushd"):
        named = [each for each in call.arguments if each.text == "-" or not each.text.startswith("-")][:1]
        if named and named[0].text != "-":
            yield from named
        else:
            yield from call.context.state.scalars("OLDPWD" if named else "HOME") or [UNKNOWN]
    elif call.program in ("mkdir", "rmdir"):
        yield from call.parsed.operands
    elif call.program == "git" and (places := call.parsed.after(["init|clone|worktree"])):
        yield from places[call.parsed.operands[0].text != "init" :]
    for option in _DIRECTORY_OPTIONS.get(call.program, ()):
        yield from call.parsed.values(option)
