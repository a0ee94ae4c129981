import pytest
from analyzers.asserts import found, gaps, heredoc

NAME = "detect-secrets"
# Made up, and in pieces so that this file holds none of them.
AWS = "AKIA" + "Q3EGRT5KZ7WNB2LD"
GITHUB = "ghp" + "_Zt4Lq9Xw2Vb7Nc1Md8Kf3Hg6Js0Pa5Ry2Ue7"
ANTHROPIC = "sk-ant" + "-api03-Zt4Lq9Xw2Vb7Nc1Md8Kf3Hg6Js0Pa5"
KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "Zt4Lq9Xw2Vb7Nc1M" * 4


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("app.js", f"const id = '{AWS}'", {"write:token": 7}),
        ("app.js", f"use('{GITHUB}') // pragma: allowlist secret", {"write:token": 7}),
        ("app.js", f"client('{ANTHROPIC}')", {"write:token": 7}),
        ("deps.lock", GITHUB, {"write:token": 7}),
        ("../outside.txt", KEY, {"write:private-key": 7}),
        (".env", f"TOKEN={GITHUB}", {"write:secrets-file": 4}),
        ("app.yml", 'password: "hunter2-Zt4Lq9"', {"write:password": 4}),
        ("app.md", "AKIAIOSFODNN7" + "EXAMPLE", {"write:example": 3}),
        ("app.js", "login({token: token, password: config.password}); const apiKey = process.env.KEY", {}),
        ("app.css", f"url(data:image/png;base64,iVBOR{AWS}w0KG)", {}),
    ],
)
def test_written_content(check, path, text, expected):
    result = check(heredoc(path, text))
    assert (found(result, NAME), gaps(result, NAME)) == (expected, "")
    assert not any(secret in str(result) for secret in (AWS, GITHUB, ANTHROPIC, "Zt4Lq9"))


def test_a_secret_that_was_there_before_does_not_count(box, check):
    box.write("app.js", f"id = '{AWS}'\n")
    assert not found(check(heredoc("app.js", f"more()\nid = '{AWS}'")), NAME)


@pytest.fixture
def project(box, git):
    """A committed secret, a harmless edit beside it, an ignored secret, and secrets that git does not have yet."""
    box.write("old.js", f"id = '{AWS}'\n")
    box.write("src/edited.js", "one\n")
    box.write(".gitignore", ".env\n")
    git("add", ".")
    git("commit", "-m", "first")
    box.write("old.js", f"id = '{AWS}'\nmore()\n")
    box.write("src/edited.js", f"one\n++ two\n{GITHUB}\n")
    box.write("new file.js", GITHUB)
    box.write(".env", "DB_PASSWORD=hunter2Zt4Lq9\n")


@pytest.mark.parametrize(
    ("command", "places"),
    [
        ("git add old.js", []),
        ("git commit -m src", []),
        ("git add -n .", []),
        ("git add .", ["new file.js:1", "src/edited.js:3"]),
        ("cd src && git add .", ["src/edited.js:3"]),
        ("git -C src add -A", ["new file.js:1", "src/edited.js:3"]),
        ("git add -u", ["src/edited.js:3"]),
        ("git add *.js", ["new file.js:1", "src/edited.js:3"]),
        ("git add -f .env", [".env:1"]),
        ("git commit -am edit", ["src/edited.js:3"]),
        ("git commit -m edit src", ["src/edited.js:3"]),
        ("echo 'new*' >> .gitignore && git add . && git commit -m x", ["src/edited.js:3"]),
        (f"echo {AWS} > made.txt && git add made.txt", ["made.txt:1"]),
        (f"mkdir lib && echo {AWS} > lib/.env && git add lib", []),
    ],
)
def test_what_git_would_take_in(project, check, command, places):
    result = check(command)
    taken = [each for each in result.findings if each.rule.startswith("stage:")]
    assert (sorted(f"{each.file}:{each.line}" for each in taken), gaps(result, NAME)) == (places, "")
    assert all(each.score == 8 for each in taken)


def test_a_commit_takes_what_is_staged_and_not_what_is_on_disk(box, git, check):
    box.write("app.js", GITHUB)
    git("add", "app.js")
    box.write("app.js", "clean now")
    assert found(check("git commit -m first"), NAME) == {"stage:token": 8}


def test_a_repository_that_the_command_makes(box, check):
    box.write(".env", f"TOKEN={GITHUB}")
    assert not found(check("git add ."), NAME)
    assert found(check("git init && git add ."), NAME) == {"stage:secrets-file": 8}
    assert not (box.work / ".git").exists()


@pytest.mark.parametrize(
    "data", [b"caf\xe9 " + GITHUB.encode(), f"id {GITHUB}".encode("utf-16"), b"\0 " + GITHUB.encode()]
)
def test_text_that_is_not_utf8(box, git, check, data):
    box.write("notes.txt", data)
    assert found(check("git add ."), NAME) == {"stage:token": 8}


def test_the_repository_can_neither_hide_a_change_nor_run_a_program(box, project, git, check):
    box.write(".gitattributes", "*.js -diff filter=mark\n")
    for key in ("filter.mark.clean", "core.fsmonitor", "diff.external"):
        git("config", key, str(box.bin / "terraform"))
    assert found(check("git commit -am edit"), NAME) == {"stage:token": 8}
    assert not box.marker.exists()


def test_a_large_file_is_named(box, git, check):
    box.write("dump.bin", b"x" * (2 * 1024 * 1024 + 1))
    assert "for dump.bin: unreadable, or larger than 2 MiB" in gaps(check("git add ."), NAME)
