"""The man page and the completions in share/ name what `ferry --help` names, no more and no less."""

import os
import pty
import re
import select
import shutil
import subprocess
from functools import cache

import pytest

from conftest import BUILD, ROOT

SHARE = ROOT / "share"
MAN = (SHARE / "ferry.1").read_text().replace("\\-", "-")
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
# Tab inserts every match, and a function in ferry's place prints the words that it gets.
SET_UP = {
    "bash": f"source '{SHARE}/ferry.bash'; bind 'TAB: insert-completions'",
    "zsh": "fpath=(~/functions $fpath); autoload compinit; compinit -u -D; bindkey -e;"
    "zstyle ':completion:*' completer _all_matches _complete; zstyle ':completion:*' insert true",
}


@cache
def help_of(*command):
    return subprocess.run([BUILD / "ferry", *command, "--help"], capture_output=True, text=True, check=True).stdout


def commands():
    return set(re.findall(r"^  (\w+)", re.split("(?i)subcommands:", help_of())[1], re.M))


def options(*command):
    """Each long flag, and the word for its value if it takes one."""
    found = re.findall(rf"^ {{2,12}}(?:-\w, *)?({FLAG})(?: (\S+))?", help_of(*command), re.M)
    return {flag: "" if value in ("Excludes:", "Needs:") else value for flag, value in found}


def man_entries(section):
    text = MAN.split(f"\n.SH {section}\n")[1].split("\n.SH ")[0]
    return [entry.split("\n", 1) for entry in text.split(".TP\n")[1:]]


def man_commands():
    entries = man_entries("COMMANDS")
    return {re.search(r"ferry (\w+)", head)[1]: {"--help", *re.findall(FLAG, text)} for head, text in entries}


def man_options():
    return {re.search(FLAG, head)[0]: f"{head}\n{text}" for head, text in man_entries("OPTIONS")}


class Shell:
    """An interactive shell on a terminal of its own."""

    def __init__(self, name, home, folder):
        self.terminal, other_end = pty.openpty()
        variables = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "dumb", "INPUTRC": os.devnull}
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
        command = ["setsid", "--ctty", name, "--norc" if name == "bash" else "-f", "-i"]
        self.process = subprocess.Popen(command, cwd=folder, env=variables, **streams)
        os.close(other_end)
        self.enter(f"""{SET_UP[name]}; PS1='ready''>'; ferry() {{ printf '\\2%s\\3' "$@"; }}""")

    def enter(self, keys):
        os.write(self.terminal, f"{keys}\n".encode())
        shown = b""
        while not re.search(rb"\n[^\n]*ready>[^\n]*$", shown):
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 4096)
        return re.findall("\2(.*?)\3", shown.decode())

    def offers(self, line):
        """What Tab makes of the last word of `ferry LINE`; nothing, if it leaves it alone."""
        *before, last = re.split(r"(?<!\\) ", line)
        return set(self.enter(f"ferry {line}\t")[len(before) :]) - {last, ""}

    def flags(self, line):
        return {word.rstrip("=") for word in self.offers(f"{line} --".lstrip())}

    def close(self):
        os.close(self.terminal)
        self.process.wait(60)


@pytest.fixture(scope="module", params=SET_UP)
def shell(request, tmp_path_factory):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("folder")
    (home / "functions").mkdir()
    shutil.copy(SHARE / "ferry.zsh", home / "functions/_ferry")
    (folder / "deep").mkdir()
    for name in ["a.yaml", "an other.yml", "a.h5", "a.json", "deep/b.yaml", "d.yaml"]:
        (folder / name).touch()
    shell = Shell(request.param, home, folder)
    yield shell
    shell.close()


def test_the_man_page_has_each_command_with_its_flags():
    assert set(man_commands()) == commands()
    for command in commands():
        assert man_commands()[command] == set(options(command)), command


def test_the_man_page_describes_each_flag():
    assert set(man_options()) == set(options()).union(*man_commands().values())


def test_the_man_page_has_the_variables_of_the_manual():
    table = (ROOT / "docs/commands.md").read_text().split("## Environment")[1]
    listed = "".join(re.findall(r"^\|[^|]*", table, re.M))
    heads = "".join(head for head, _ in man_entries("ENVIRONMENT"))
    assert set(re.findall(r"[A-Z]+_[A-Z_]+", heads)) == set(re.findall(r"[A-Z]+_[A-Z_]+", listed))


def test_the_man_page_renders_without_a_warning():
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-z", SHARE / "ferry.1"], capture_output=True, check=True)
    assert done.stderr == b""


def test_a_shell_completes_each_command_and_its_flags(shell):
    assert shell.offers("") == set(man_commands())
    assert shell.flags("") == set(options())
    for command, flags in man_commands().items():
        assert shell.flags(command) == flags, command


def test_a_shell_offers_a_job_after_a_switch_but_not_as_a_value(shell):
    for command in commands() - {"devices", "init"}:
        for flag, value in options(command).items():
            if flag != "--help":
                assert ("d.yaml" in shell.offers(f"{command} {flag} d")) == (not value), (command, flag)


def test_a_shell_completes_the_choices_that_help_lists(shell):
    listed = {(c, flag): re.search("{(.*)}", value) for c in commands() for flag, value in options(c).items()}
    assert listed["run", "--device"]
    for (command, flag), choices in listed.items():
        if choices:
            assert shell.offers(f"{command} {flag} ") == set(choices[1].split(","))


@pytest.mark.parametrize("flag", ["--device", "--strategy", "--objective"])
def test_a_shell_completes_the_choices_that_the_man_page_lists(shell, flag):
    listed = re.search(r'" (\w+(?:\|\w+)+)"|: ([^.]*)\.', man_options()[flag])
    assert shell.offers(f"tune {flag} ") == set(re.findall(r"\w+", listed[1] or listed[2])) - {"or"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ver", {"verify"}),
        ("run a", {"a.yaml", "an other.yml"}),
        ("run an\\ o", {"an other.yml"}),
        ("run --set n=1 a.yaml deep/", {"deep/b.yaml"}),
        ("run --set n=a", set()),
        ("run a.yaml --ov", {"--overwrite"}),
        ("run --device c", {"cpu", "cuda"}),
        ("run --device=cp", {"--device=cpu"}),
        ("run --report a", {"a.json"}),
        ("run --scratch d", {"deep"}),
        ("init a.h", {"a.h5"}),
        ("unknown --", set()),
    ],
)
def test_a_shell_completes_values_and_files(shell, line, expected):
    assert {word.rstrip("/") for word in shell.offers(line)} == expected
