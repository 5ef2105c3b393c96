"""The proof, MISRA, coverage and the sanitizers. A planted bug shows that each check can fail."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools import require
from tools.native import EXACT_TESTS, PURE_SOURCES, SANITIZERS, Variant, compile_c, sanitizer_environment


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def planted(folder, name, old, new):
    """A copy of the firmware with one bug in it."""
    copy = Path(shutil.copytree("firmware", folder / "firmware"))
    text = (copy / name).read_text()
    assert text.count(old) == 1
    (copy / name).write_text(text.replace(old, new))
    return copy


def unproved_goals(source, folder, monkeypatch):
    """Frama-C exits with zero whatever it proves, so its report is read."""
    monkeypatch.setenv("WHY3CONFIG", str(folder / "why3.conf"))
    run(require("why3"), "config", "detect", check=True)
    provers = ["-wp-prover", "z3,cvc4", "-wp-timeout", "10"]
    strict = ["-wp-rte", "-warn-signed-downcast", "-warn-unsigned-overflow"]
    report = run(require("frama-c"), "-wp", *strict, *provers, source).stdout
    proved, goals = map(int, re.search(r"Proved goals:\s+(\d+) / (\d+)", report).groups())
    print(report)
    assert goals > 10
    return goals - proved


@pytest.mark.slow
def test_the_limiter_is_proved_for_all_inputs(tmp_path, monkeypatch):
    assert unproved_goals(Path("firmware/core/limiter.c"), tmp_path, monkeypatch) == 0


@pytest.mark.slow
def test_the_travel_limit_is_proved_for_all_inputs(tmp_path, monkeypatch):
    assert unproved_goals(Path("firmware/core/travel.c"), tmp_path, monkeypatch) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug"),
    [
        ("core/limiter.c", ("(int32_t)limit.max,", "(int32_t)limit.max + 1,")),
        ("core/limiter.c", ("(int32_t)limit.rise", "(int32_t)limit.rise + 1")),
        ("core/limiter.c", ("(wide < 0) ? -wide", "(wide < 0) ? (int16_t)-wide")),
        ("core/travel.c", ("previous, allowed,", "previous, target,")),
        ("core/travel.c", ("(int64_t)position + (int64_t)moved", "position + moved")),
    ],
    ids=["magnitude", "slew", "overflow", "travel", "count"],
)
def test_a_planted_bug_fails_the_proof(tmp_path, monkeypatch, name, bug):
    assert unproved_goals(planted(tmp_path, name, *bug) / name, tmp_path, monkeypatch) > 0


def misra_findings(firmware, folder):
    """cppcheck can exit with zero when its add-on finds something, so its output is read."""
    folders = ["core", "boards", "stm32"]
    options = [
        "--quiet",
        "--std=c11",
        "--platform=unix32",
        "--enable=style",
        "--addon=misra",
        "--template=gcc",
    ]
    options += ["--suppressions-list=misra.txt", f"--cppcheck-build-dir={folder}", "-DBOARD_SPEC=board_six"]
    return run(
        require("cppcheck"), *options, *(f"-I{name}" for name in folders), *folders, cwd=firmware
    ).stdout


@pytest.mark.slow
def test_the_firmware_breaks_no_misra_rule_without_a_reason(tmp_path):
    assert misra_findings(shutil.copytree("firmware", tmp_path / "firmware"), tmp_path) == ""


@pytest.mark.slow
def test_a_planted_bug_fails_misra(tmp_path):
    firmware = planted(
        tmp_path, "core/limiter.c", "return (a < b)", "if (a == 0) {\nreturn b;\n}\nreturn (a < b)"
    )
    assert "misra-c2012-15.5" in misra_findings(firmware, tmp_path)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "core/limiter.c",
            "const bool reverses",
            "int unused;\n    const bool reverses",
            "-Werror=unused-variable",
        ),
        ("boards/six.c", "DIR_PC1", "DIR_PC0", "DIR_PC0 is used twice"),
        ("boards/six.c", "DIR_PC1", "ANALOG_PA4", "ANALOG_PA4 is in the wrong field"),
    ],
    ids=["warning", "shared pin", "wrong kind of pin"],
)
def test_a_warning_or_a_misused_pin_fails_the_firmware_build(images, tmp_path, name, old, new, message):
    planted(tmp_path, name, old, new)
    shutil.copy("platformio.ini", tmp_path)
    shutil.copytree("tools", tmp_path / "tools")
    build = run(sys.executable, tmp_path / "tools" / "firmware.py", "-e", "six")
    assert (build.returncode, message in build.stdout) == (1, True)


def run_tests(tests, environment):
    return run(sys.executable, "-m", "pytest", "-qxs", "--noconftest", *tests, env=environment)


@pytest.mark.slow
def test_every_line_and_branch_of_the_core_and_the_pure_loop_is_covered(tmp_path):
    variant = Variant(tmp_path, ["-O0", "--coverage"])
    assert run_tests(EXACT_TESTS, variant.environment()).returncode == 0
    run(sys.executable, "-m", "gcovr", "--json-summary", tmp_path / "summary.json", tmp_path, check=True)
    files = {
        Path(file["filename"]): file for file in json.loads((tmp_path / "summary.json").read_text())["files"]
    }
    for kind in "line", "branch":
        missed = {
            source: files[source][f"{kind}_total"] - files[source][f"{kind}_covered"]
            for source in PURE_SOURCES
        }
        print(kind, sum(files[source][f"{kind}_total"] for source in PURE_SOURCES))
        assert not any(missed.values()), missed


@pytest.mark.slow
def test_the_sanitizers_find_nothing_but_a_planted_bug(tmp_path):
    variant = Variant(tmp_path, ["-O1", "-g", *SANITIZERS])
    environment = variant.environment() | sanitizer_environment()
    machines = ["tests/firmware/test_board_machine.py", "tests/bindings/test_chain_machine.py"]
    # The sanitizer pretends that every mlock succeeds.
    threads = ["tests/bindings/test_thread.py", "-k", "not denied"]
    clean = run_tests([*EXACT_TESTS, *machines, *threads], environment)
    assert clean.returncode == 0, clean.stdout

    firmware = planted(tmp_path, "core/frame.c", "reader->length < FRAME", "reader->length <= FRAME")
    compile_c(firmware / "core" / "frame.c", variant.objects[Path("firmware/core/frame.c")], variant.flags)
    variant.link(variant.objects, variant.library)
    assert "out of bounds" in run_tests(EXACT_TESTS, environment).stdout


@pytest.mark.slow
def test_every_mutant_is_killed_or_equivalent():
    hunt = run(sys.executable, "-m", "tools.mutate")
    print(hunt.stdout)
    assert hunt.returncode == 0


@pytest.mark.slow
def test_ten_minutes_of_fuzzing_find_nothing():
    require("clang")
    fuzzing = run(sys.executable, "-m", "tools.fuzz")
    print(fuzzing.stdout)
    assert fuzzing.returncode == 0


@pytest.mark.slow
def test_the_fuzzer_finds_a_planted_bug(tmp_path):
    require("clang")
    planted(tmp_path, "core/frame.c", "reader->length < FRAME", "reader->length <= FRAME")
    for name in "bindings", "tests", "tools":
        (tmp_path / name).symlink_to(Path(name).resolve())
    assert "out of bounds" in run(sys.executable, "-m", "tools.fuzz", "120", cwd=tmp_path).stdout
