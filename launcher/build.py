"""The build hook. It makes the index of the rules, and `guardsh`: the launcher, or else the Python entry point."""

import os
import runpy
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent


def compile_command(target: str, *flags: str) -> list[str]:
    names = runpy.run_path(str(ROOT / "guardsh/syntax/arguments.py"))["SUBCOMMANDS"]
    defined = "-DSUBCOMMANDS=" + ",".join(f'"{name}"' for name in names)
    compiler = shlex.split(os.environ.get("CC") or "cc")
    source = str(ROOT / "launcher/guardsh.c")
    return [*compiler, "-std=c11", "-O2", "-Wall", "-Wextra", "-Werror", defined, *flags, "-o", target, source]


class LauncherHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        target = Path(self._folder.name, "guardsh")
        try:
            subprocess.run(compile_command(str(target)), check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"guardsh: the launcher was not compiled, so Python starts for each command: {error}"
            )
            scripts = self.metadata.core.scripts
            scripts["guardsh"] = scripts["guardsh-python"]
        else:
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            build_data["shared_scripts"][str(target)] = "guardsh"
        if version != "editable":
            index = runpy.run_path(str(ROOT / "guardsh/rules/index.py"))
            ready = target.with_name(index["READY_MADE"])
            ready.write_text(index["ready_made"](sorted(map(str, ROOT.glob("rules.d/*.toml")))))
            build_data["force_include"][str(ready)] = f"guardsh/rules.d/{ready.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
