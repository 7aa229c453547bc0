"""Writes completion for bash, zsh and fish under the `share` folder that is its argument.

The scripts hold the words. Typer's own would start Python at every press of Tab.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from command_tree import Command, read_commands

# Each script finds the command so far, and then the words for it and the word before the cursor.
# Where there are none, the shell offers files.
_BASH = """\
_tidings() {
    local name=tidings word offered=
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case "$name $word" in NAMES) name+=" $word" ;; esac
    done
    case "$name:$3:$2" in
CASES
    esac
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$2")
}
complete -o default -F _tidings tidings
"""
_ZSH = """\
#compdef tidings
local name=tidings word offered=
for word in "${(@)words[2,CURRENT-1]}"; do
    case "$name $word" in NAMES) name+=" $word" ;; esac
done
case "$name:${words[CURRENT-1]}:$PREFIX" in
CASES
esac
compadd -- ${=offered} || _files
"""
_FISH = """\
function __tidings_words
    set -l name tidings
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l offered
    for word in $words[2..]
        contains -- "$name $word" NAMES; and set name "$name $word"
    end
    switch "$name:$words[-1]:$current"
CASES
    end
    string split -n ' ' -- "$offered"
end
complete -c tidings -f -n '__tidings_words >/dev/null' -a '(__tidings_words)'
"""


def write_scripts(share: Path) -> None:
    commands = list(read_commands().walk())
    names = [f"'{command.name}'" for command in commands[1:]]
    cases = [(pattern, " ".join(words)) for each in commands for pattern, words in _cases(each)]
    sh_cases = [pattern.replace(" ", "\\ ") + f") offered='{words}' ;;" for pattern, words in cases]
    fish_cases = [f"case '{pattern}'; set offered '{words}'" for pattern, words in cases]
    scripts = {
        "bash-completion/completions/tidings": _fill(_BASH, "|".join(names), sh_cases),
        "zsh/vendor-completions/_tidings": _fill(_ZSH, "|".join(names), sh_cases),
        "fish/vendor_completions.d/tidings.fish": _fill(_FISH, " ".join(names), fish_cases),
    }
    for name, script in scripts.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(script, encoding="utf-8")


def _cases(command: Command) -> Iterator[tuple[str, list[str]]]:
    """Yield patterns for `COMMAND:PREVIOUS WORD:CURRENT WORD`, each with the words to offer."""
    options = [parameter for parameter in command.parameters if parameter.flags]
    for option in options:
        if option.takes_value:
            yield from ((f"{command.name}:{flag}:*", option.choices) for flag in option.flags)
    yield f"{command.name}:*:-*", [flag for option in options for flag in option.flags]
    yield f"{command.name}:*", [child.words[-1] for child in command.children]


def _fill(script: str, names: str, cases: list[str]) -> str:
    lines = "\n".join(f"        {case}" for case in cases)
    return script.replace("NAMES", names).replace("CASES", lines)


if __name__ == "__main__":
    write_scripts(Path(sys.argv[1]))
