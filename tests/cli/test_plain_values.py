import pytest
import typer

from daemon.cli.root import app

ROOT = typer.main.get_command(app)


def outcome(convert, *arguments):
    try:
        return repr(convert(*arguments))
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("name", ["", *ROOT.commands])
def test_each_value_comes_out_as_typer_would_convert_it(name, tmp_path):
    (unreadable := tmp_path / "unreadable").touch(0)
    texts = ["", " a b ", "-", "7", "high", "HIGH", "\udcff", "~/x/", __file__]
    texts += [str(unreadable), str(tmp_path)]
    command = ROOT.commands[name] if name else ROOT
    context = command.context_class(command)
    for parameter in command.params:
        if parameter.callback:
            continue
        values = [True, False] if getattr(parameter, "is_flag", False) else texts
        if parameter.multiple or parameter.nargs == -1:
            values = [[value, value] for value in values]
        for value in [None, parameter.default, *values]:
            by_typer = outcome(type(parameter).process_value, parameter, context, value)
            assert outcome(parameter.process_value, context, value) == by_typer, parameter.name
