"""What CI needs: the documented recipes, annotations, scanning scripts, SARIF, and accepting a finding."""

import json

import pytest

STEP = ("--noprofile", "--norc", "-eo", "pipefail")
GITHUB = {"CI": "true", "GITHUB_ACTIONS": "true"}


def test_the_github_recipe_keeps_errexit_and_pipefail(box):
    done = box.run(*STEP, box.write("step", "false | cat\necho reached\n"), env=GITHUB)
    assert (done.returncode, done.stdout) == (1, b"")


def test_the_jenkins_and_gitlab_recipes(box):
    step = box.write("script.sh", f"#!{box.program} -xe\nterraform $VERB\nfalse\necho reached\n", 0o755)
    stage = "(trap 'exit 1' INT; eval $'set -e\\nterraform $VERB\\nfalse\\necho reached') < /dev/null\n"
    for verb, status in (("plan", 1), ("destroy", 126)):
        env = {"CI": "true", "VERB": verb}
        runs = box.run("-xe", step, env=env), box.run(program=step, env=env), box.run(input=stage, env=env)
        assert [(done.returncode, done.stdout) for done in runs] == [(status, b"")] * 3
    assert box.marker.read_text() == "plan\n" * 3


def test_a_refusal_is_one_escaped_annotation(box):
    box.write("a,b:c.sh", "true\nterraform destroy\n")
    done = box.run(*STEP, box.write("step", "sh a,b:c.sh\n"), env=GITHUB)
    (line,) = (line for line in done.stderr.decode().splitlines() if line.lstrip().startswith("::"))
    assert line.startswith("::error title=") and ",file=a%2Cb%3Ac.sh,line=2::Destroys" in line
    assert (done.returncode, done.stdout, box.marker.exists()) == (126, b"", False)
    assert b"::error" not in box.run(*STEP, "step", env={"CI": "true"}).stderr


def test_a_command_cannot_forge_an_annotation(box):
    box.write(box.config / "rules.d/x.toml", '[[rule]]\nid = "terraform.destroy"\nmessage = "ends {operands}"')
    done = box.run("-c", "terraform destroy $'50%\\n::add-mask::x'", env=GITHUB)
    (line,) = (line for line in done.stderr.decode().splitlines() if line.lstrip().startswith("::"))
    assert "50%25\\n::add-mask" in line


def test_several_files(box):
    box.write("ok.sh", "ls\n")
    box.write("bad one.sh", "ls\n\nterraform destroy\nsh missing.sh\n")
    box.write("broken.sh", "if\n")
    assert box.run("scan", "--file", "ok.sh", "--file", "ok.sh").returncode == 0
    done = box.run("scan", "--file", "ok.sh", "bad one.sh")
    assert (done.returncode, b"(bad one.sh:3)" in done.stdout) == (1, True)
    lines = box.run("scan", "--json", "--file", "ok.sh", "bad one.sh").stdout.splitlines()
    assert [(each["file"], each["score"]) for each in map(json.loads, lines)] == [("ok.sh", 1), ("bad one.sh", 9)]
    (run,) = json.loads(box.run("scan", "--sarif", "--file", "ok.sh", "bad one.sh", "broken.sh").stdout)["runs"]
    place = {"artifactLocation": {"uri": "bad%20one.sh"}, "region": {"startLine": 3}}
    assert run["results"][0]["locations"] == [{"physicalLocation": place}]
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [
        ("terraform.destroy", "error"),
        ("guardsh.unreadable", "error"),
    ]
    assert "missing.sh" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_from_observe_to_one_accepted_finding(box):
    step = box.write("step", "echo start\nterraform  destroy -target=preview\n")
    assert box.run(*STEP, step, env={"GUARDSH_PROFILE": "observe"}).returncode == 0
    assert json.loads(box.run("audit", "stats", "--json").stdout)["rules"][0]["rule"] == "terraform.destroy"
    accept = (
        '[[accept]]\nrule = "terraform.destroy"\ncommand = "terraform destroy -target=preview"\nreason = "previews"'
    )
    env = {"CI": "true", "GUARDSH_CONFIG": str(box.write("ci.toml", accept))}
    assert box.run(*STEP, step, env=env).returncode == 0
    assert box.records()[-1]["findings"][0]["message"].endswith("(accepted: previews)")
    for other in ("terraform destroy", "terraform destroy -target=preview; terraform destroy"):
        assert box.run("-c", other, env=env).returncode == 126
    assert box.marker.read_text().splitlines() == ["destroy -target=preview"] * 2


@pytest.mark.parametrize(("keys", "missing"), [('command = "x"', "`reason`"), ('reason = "x"', "`command` or `file`")])
def test_an_acceptance_must_be_narrow_and_give_a_reason(box, keys, missing):
    path = box.write("ci.toml", f'threshold = 7\n[[accept]]\nrule = "terraform.destroy"\n{keys}')
    done = box.run("-c", "true", env={"GUARDSH_CONFIG": str(path)})
    assert (done.returncode, f"ci.toml:2: an `[[accept]]` table needs {missing}" in done.stderr.decode()) == (126, True)
