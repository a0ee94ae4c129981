"""The `strict` profile: only listed programs, only inside listed directories, and a few patterns never."""

from guardsh.strict.warden import Warden, blocked_pattern

__all__ = ["Warden", "blocked_pattern"]
