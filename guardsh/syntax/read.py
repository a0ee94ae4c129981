"""Text to tree: tries each reader in turn and keeps the first whose outline fits the text."""

from collections.abc import Callable

from guardsh.limits import MAX_TEXT_BYTES, TOO_LONG, Budget, LimitError, UnreadableError
from guardsh.syntax import treesitter
from guardsh.syntax.build import Builder
from guardsh.syntax.outline import MisreadError, Outline
from guardsh.syntax.tree import Sequence, Word

# Below both sizes tree-sitter's worst case is a few megabytes and milliseconds, which is not worth a process.
_ISOLATE_CHARACTERS = 32_768
_ISOLATE_PIPES = 256
_BASHLEX_SECONDS = 1.0


def read(text: str, budget: Budget) -> Sequence:
    """Raises UnreadableError for text that no reader can account for, and LimitError past a limit."""
    if len(text) > MAX_TEXT_BYTES or len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise LimitError(TOO_LONG)
    text = text.replace("\0", "")  # as bash does in a script
    try:
        return _read(text, 0, budget, (_tree_sitter, _tree_sitter_simplified, _bashlex))
    except MisreadError as error:
        line = text.count("\n", 0, min(error.offset, len(text.rstrip()))) + 1
        raise UnreadableError(f"the syntax near line {line} could not be read") from None


def read_template(text: str, budget: Budget) -> Word:
    """Reads text that bash expands as it would a heredoc, such as a prompt or an array subscript."""
    try:
        return Builder(text, 0, budget, Outline([], {}), _read_nested).quoted("")
    except MisreadError:
        raise UnreadableError("a substitution could not be read") from None


def _read_nested(text: str, base: int, budget: Budget) -> Sequence:
    # Without bashlex: finding where a substitution ends means many failed tries, and each would start a process.
    return _read(text, base, budget, (_tree_sitter, _tree_sitter_simplified))


def _read(text: str, base: int, budget: Budget, readers: tuple[Callable[[str, Budget], Outline], ...]) -> Sequence:
    furthest = 0
    for reader in readers:
        budget.check()
        try:
            return Builder(text, base, budget, reader(text, budget), _read_nested).whole()
        except MisreadError as error:
            furthest = max(furthest, error.offset)
    raise MisreadError(furthest)


def _tree_sitter(text: str, budget: Budget) -> Outline:
    return _contained(treesitter.outline, text, budget)


def _tree_sitter_simplified(text: str, budget: Budget) -> Outline:
    from guardsh.syntax.mask import simplified

    return _contained(lambda text, budget: treesitter.outline(simplified(text), budget), text, budget)


def _contained(parser: Callable[[str, Budget], Outline], text: str, budget: Budget) -> Outline:
    if len(text) < _ISOLATE_CHARACTERS and text.count("|") < _ISOLATE_PIPES:
        return parser(text, budget)
    from guardsh.syntax.isolate import isolated

    return isolated(parser, text, budget, float("inf"))


def _bashlex(text: str, budget: Budget) -> Outline:
    from guardsh.syntax import fallback
    from guardsh.syntax.isolate import isolated

    try:
        return isolated(fallback.outline, text, budget, _BASHLEX_SECONDS)
    except TimeoutError:
        raise MisreadError(0) from None
