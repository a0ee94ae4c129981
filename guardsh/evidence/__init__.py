"""What is at stake at a target: the file system and git, read-only and time-limited."""
