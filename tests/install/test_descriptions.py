"""The manual page and the completions say what --help says."""

import re
import shlex
import shutil

import pytest
from support import run, tool


def commands():
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", run("--help").stdout, re.M)


def flags(command):
    return set(re.findall(r"^  (--[a-z-]+)", run(*command.split(), "--help").stdout, re.M))


def bash(prefix, line):
    words = shlex.join(line.split(" "))
    script = f"""source "$0"; COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}
        $(complete -p kassay | sed 's/.*-F //; s/ .*//'); echo "${{COMPREPLY[@]}}" """
    return tool("bash", "-c", script, prefix / "share/bash-completion/completions/kassay").split()


def fish(prefix, line):
    script = prefix / "share/fish/vendor_completions.d/kassay.fish"
    code = "source $argv[1]; complete -C $argv[2]"
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(prefix.parent)}
    output = tool("fish", "--no-config", "-c", code, script, line, env=env, cwd=prefix)
    return [row.split("\t")[0] for row in output.splitlines()]


def zsh(prefix, line):
    """Completion needs a terminal; in it, a stand-in for compadd lists the matches."""
    setup = prefix.parent / "setup.zsh"
    setup.write_text(f"""
        fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -uD
        compadd() {{
            [[ ${{@[1,(i)(-|--)]}} == *-[ODA]\\ * ]] && {{ builtin compadd "$@"; return }}
            local -a found; builtin compadd -O found "$@"
            (( $#found )) && print -rl -- '' MATCH:$^found
        }}
        finish() {{ zle complete-word; print END:$((1 + 1)) }}
        zle -N finish; bindkey '^I' finish; print READY:$((1 + 1))
    """)
    code = """zmodload zsh/zpty; zpty z zsh -fi; zpty -w z "source $1"; zpty -r z out '*READY:2*'
        zpty -w -n z "$2"$'\\t'; zpty -r z out '*END:2*'; print -r -- $out; zpty -d z"""
    return re.findall(r"MATCH:(\S+)", tool("zsh", "-fc", code, "zsh", setup, line, cwd=prefix))


@pytest.mark.parametrize("shell", [bash, fish, zsh])
def test_completion(prefix, shell):
    if not shutil.which(shell.__name__):
        pytest.skip(f"needs {shell.__name__}")
    assert set(shell(prefix, "kassay ")) == {name.split()[0] for name in commands()}
    assert set(shell(prefix, "kassay sim su")) == {"submit"}
    assert set(shell(prefix, "kassay check k.c --op softm")) >= {"softmax", "softmax_backward"}
    assert "layernorm" in shell(prefix, "kassay ops layer")
    for command in commands():
        assert set(shell(prefix, f"kassay {command} --")) == flags(command)


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_manual_page(prefix):
    page = prefix / "share/man/man1/kassay.1"
    assert tool("sh", "-c", 'groff -man -ww -Tutf8 -z "$0" 2>&1', page) == ""
    text = tool("groff", "-man", "-Tutf8", "-P-cbou", "-rLL=300n", page)
    assert {"check", "compare", "sim run"} <= set(commands())
    for command in commands():
        assert f"kassay {command}" in text
        assert flags(command) <= set(re.findall(r"--[a-z-]+", text))
        example = run(*command.split(), "--help").stdout.split("Example:\n")[1].split("\n")[0]
        assert example.strip() in text
    assert "kassay worker" not in text
