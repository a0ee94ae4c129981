"""Reads a result."""


def found(result, analyzer):
    """Each rule of this analyzer, with its highest score."""
    return {each.rule: each.score for each in reversed(result.findings) if each.analyzer == analyzer}


def gaps(result, analyzer):
    return " | ".join(note.reason for note in result.not_analyzed if note.analyzer == analyzer)


def heredoc(path, text, operator=">"):
    return f"cat {operator} {path} <<'EOF'\n{text}\nEOF"
