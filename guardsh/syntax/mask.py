"""Hides from tree-sitter the details that it rejects or misreads, keeping every offset.

The patterns ignore context and can be wrong. That costs only a failed reading: the builder takes words from the
real text, and checks the outline against it.
"""

import re

_HEREDOC = re.compile(r"""(?<!<)<<(-?)[ \t]*((?:[^\s;&|<>()'"\\]|\\.|'[^'\n]*'|"[^"\n]*")+)""")
_BALANCED = r"(?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+"
_ARITHMETIC = re.compile(rf"\$\((?=\(){_BALANCED}\)|(\bfor[ \t]*)?\(\({_BALANCED}\)\)")
_KEYWORD = r"(?<![^\s;&|(])"

_TO_LETTERS = re.compile(
    r"""\\[^\n'] | (?<=\w)\\\n(?=\w)
      | \$\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}
      | (?<![^\s;&|(!])\[\[\s(?:(?!\[\[\s).)*?[\s)]\]\](?![^\s;&|)<>])
      | (?<=\w)\[[^][\n]*+\](?=\+?=)
      | (?<=[\w\]])\+?=\((?:[^()'"]|'[^']*+'|"[^"]*+"|\([^()]*+\))*+\)
      | (?:[?*+@]|(?<=\S)!|(?<=\w[ ])!)\((?:[^()\n]|\([^()\n]*+\))++\)
    """,
    re.VERBOSE | re.DOTALL,
)
_NO_STRUCTURE = re.compile(
    rf"""[][=*?+@%^~,:./-] | \$(?![('"]) | (?<=[^\s;&|()])[{{}}\#!] | [{{}}!](?=[^\s;&|()<>]) | [0-9]
       | {_KEYWORD}(?:declare|typeset|export|readonly|local|unset|unsetenv)\b""",
    re.VERBOSE,
)
_PREFIX = re.compile(rf"{_KEYWORD}(?:time(?:[ \t]+-p)?|!|coproc(?:[ \t]+\w+(?=[ \t]+[{{(]))?)(?=[ \t]+[^\s;&|]|\()")
_REDIRECT = re.compile(r"(?:(?<=\s)(?:[0-9]++|\{\w++\}))?(?:&>>?|<<<|<>|>\||[<>]&|>>|[<>](?!\())")


def simplified(text: str) -> str:
    text = _ARITHMETIC.sub(_without_arithmetic, text)
    text = _without_heredocs(text)
    text = _TO_LETTERS.sub(_letters, text)
    text = _PREFIX.sub(lambda match: " " * len(match[0]), text)
    text = _REDIRECT.sub(lambda match: ">".ljust(len(match[0])), text)
    return _NO_STRUCTURE.sub(_letters, text)


def _letters(match: re.Match[str]) -> str:
    return "x" * len(match[0])


def _without_arithmetic(match: re.Match[str]) -> str:
    if prefix := match[1]:
        return prefix + "((" + ";;".ljust(len(match[0]) - len(prefix) - 4) + "))"
    return _letters(match)


def _without_heredocs(text: str) -> str:
    lines = []
    pending: list[tuple[bool, str]] = []
    for line in text.split("\n"):
        if pending:
            strip_tabs, delimiter = pending[0]
            content = line.lstrip("\t") if strip_tabs else line
            closer = ")" if content == delimiter + ")" else ""
            if content == delimiter + closer:
                pending.pop(0)
            lines.append(closer.rjust(len(line)))
        else:
            pending = [(bool(dash), re.sub(r"""['"\\]""", "", word)) for dash, word in _HEREDOC.findall(line)]
            lines.append(_HEREDOC.sub(lambda match: "<" + _letters(match)[1:], line))
    return "\n".join(lines)
