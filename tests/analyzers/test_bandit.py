import pytest
from analyzers.asserts import found, gaps, heredoc

RISKY = "import subprocess\ndef go(command):\n    subprocess.run(command, shell=True)"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (heredoc("tool.py", RISKY), {"B602": 7}),
        (heredoc("tool", "#!/usr/bin/env python3\n" + RISKY), {"B602": 7}),
        (heredoc("tool.py", "\ufeff" + RISKY.replace("\n", "\r\n")), {"B602": 7}),
        (
            heredoc("tool.py", "import hashlib, subprocess\nassert hashlib.md5(b'')\nsubprocess.run(['ls'])"),
            {"B324": 3},
        ),
        ("echo 'import os' > t.py; echo 'def f(x):' >> t.py; echo '  os.system(x)' >> t.py", {"B605": 7}),
        ("python3 -c 'import os, sys; os.system(sys.argv[1])'", {"B605": 7}),
        ("python3 - <<'EOF'\nimport pickle\npickle.load(open('x', 'rb'))\nEOF", {"B301": 5}),
        ("python3 -c \"import subprocess; subprocess.run('ls $(date)', shell=True)\"", {"B602": 3}),
    ],
)
def test_scores(check, command, expected):
    result = check(command)
    assert (found(result, "bandit"), gaps(result, "bandit")) == (expected, "")
    assert "python" in result.surfaces


@pytest.mark.parametrize("command", ["python3 -c 'print(1)'", heredoc("notes.md", RISKY)])
def test_other_text_does_not_reach_it(check, command):
    assert "bandit" not in check(command).analyzers


def test_only_what_is_added_counts(box, check):
    box.write("tool.py", RISKY + "\n")
    assert not found(check(heredoc("tool.py", "# moved down\n" + RISKY + "\nprint(1)")), "bandit")
    added = check(heredoc("tool.py", "    subprocess.call(command, shell=True)", ">>")).findings
    assert [(each.rule, each.file, each.line) for each in added] == [("B602", "tool.py", 4)]


def test_the_project_cannot_silence_it_or_run_code(box, check):
    box.write(".bandit", "[bandit]\nskips = B602\n")
    box.write("bandit.py", f"open({str(box.marker)!r}, 'w')")
    box.env["PYTHONPATH"] = str(box.work)
    assert found(check(heredoc("my.github/tool.py", RISKY + "  # nosec")), "bandit") == {"B602": 7}
    assert not box.marker.exists()


def test_code_that_does_not_parse_is_not_clean(check):
    result = check(heredoc("tool.py", "def broken(:"))
    assert "for tool.py: it does not parse" in gaps(result, "bandit")
    assert (result.action, result.unreadable) == ("allow", False)


def test_a_password_is_neither_quoted_nor_cached(box, check):
    result = check(heredoc("tool.py", "def f(x):\n    if x.password == 'correct horse': pass"))
    assert found(result, "bandit") == {"B105": 3}
    stored = "".join(path.read_text() for path in (box.home / ".cache/guardsh/analyzers").iterdir())
    assert "B105" in stored and "horse" not in stored + str(result)
