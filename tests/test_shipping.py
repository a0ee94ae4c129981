"""What is installed: the wheel, the man page and the completions."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from support import BASH, ROOT

from guardsh.cli.app import app
from guardsh.syntax.arguments import SUBCOMMANDS

SEARCH_PATH = os.environ["PATH"]


def tool(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip(f"{name} is not installed")


def test_generated_files_are_in_step_with_the_cli_and_the_rules(box):
    done = box.run(ROOT / "tools/generate.py", "--check", program=sys.executable)
    assert (done.returncode, done.stderr) == (0, b"")


def test_every_subcommand_is_reachable(box):
    assert {each.name for each in (*app.registered_commands, *app.registered_groups)} == set(SUBCOMMANDS)
    assert all(name.encode() in box.run("--help").stdout for name in SUBCOMMANDS)


def test_the_man_page_is_valid(box):
    done = box.run("-Tlint", "-Wwarning", ROOT / "man/guardsh.1", program=tool("mandoc"))
    assert b"ERROR" not in done.stdout and b"UNSUPP" not in done.stdout
    assert b"min-score" in box.run("-Thtml", ROOT / "man/guardsh.1", program=tool("mandoc")).stdout


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "completed"),
    [("guardsh au", "audit"), ("guardsh audit ve", "verify"), ("guardsh audit list --json --mi", "--min-score")],
)
def test_completion_in_a_real_shell(box, shell, line, completed):
    folder = ROOT / "completions"
    if shell == "fish":
        done = box.run("-c", f"source {folder}/guardsh.fish; complete -C '{line}'", program=tool("fish"))
        assert done.stdout.decode().split("\t")[0] == completed
        return
    setup = {
        "bash": f"source {folder}/guardsh.bash",
        "zsh": f"fpath=({folder} $fpath); autoload compinit; compinit -uD",
    }
    child = box.spawn("--norc" if shell == "bash" else "-f", program=BASH if shell == "bash" else tool("zsh"))
    child.sendline(setup[shell] + '; guardsh() { echo "<$*>"; }; echo ready$((1+1))')
    child.expect_exact("ready2")
    child.send(line + "\t\r")
    assert child.expect_exact(f" {completed}>" if line.count(" ") > 1 else f"<{completed}>") == 0
    child.close(force=True)


def test_a_wheel_built_from_the_sdist_runs_with_its_rules(box):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", box.work, ROOT]
    subprocess.run(build, check=True, capture_output=True, env=box.env)
    with zipfile.ZipFile(next(box.work.glob("*.whl"))) as wheel:
        wheel.extractall(box.work / "site")
        assert any(name.endswith("share/man/man1/guardsh.1") for name in wheel.namelist())
    # Without `site`, the checkout's editable install is out of reach.
    path = {"PYTHONPATH": f"{box.work}/site:{sysconfig.get_path('platlib')}"}
    done = box.run("-S", "-m", "guardsh", "rules", "show", "terraform.destroy", program=sys.executable, env=path)
    assert f"{box.work}/site/guardsh/rules.d/terraform.toml".encode() in done.stdout
    done = box.run("-S", "-m", "guardsh", "-c", "terraform destroy", program=sys.executable, env=path)
    assert (done.returncode, b"9/10" in done.stderr) == (126, True)
