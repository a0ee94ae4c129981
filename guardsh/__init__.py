"""A replacement shell that scans each command before bash runs it.

The command line, the JSON it prints and the files it stores are the stable interface. The modules are internal.
"""

__version__ = "0.1.0"
