"""The list of commands in the help, and the answers to what users of Helm and kubectl type by habit."""

from typing import Any

from typer.core import TyperGroup

_BY_JOB = {
    "Find risks, and move from another tool": ("audit", "import", "adopt", "release"),
    "Install, change and remove addons": ("plan", "apply", "status", "history", "rollback"),
    "Write and check documents, with no cluster": ("catalog", "validate", "render", "schema"),
    "Run a fleet": ("run", "crds", "approve"),
    "Try it out": ("demo", "sandbox"),
}
_APPLY = 'Use "addonctl apply -f FILE", with "state: enabled" in the document.'
_DISABLE = "To remove an addon, disable it, which keeps its data:\n  addonctl apply -f FILE --state NAME=disabled"
_COMMANDS = {
    **dict.fromkeys(("delete", "uninstall", "remove", "rm", "disable"), _DISABLE),
    **dict.fromkeys(("install", "upgrade", "create", "enable"), _APPLY),
    **dict.fromkeys(("list", "ls", "get"), 'Use "addonctl status".'),
    "diff": 'Use "addonctl plan -f FILE".',
    "template": 'Use "addonctl render -f FILE".',
    "lint": 'Use "addonctl validate -f FILE".',
    "version": 'Use "addonctl --version".',
}
_FLAGS = {
    "--dry-run": '"addonctl plan" shows what apply would do.\nadopt, release and rollback show their plan, and ask.',
    **dict.fromkeys(("--values", "--set"), "Put values in the Addon's spec.values, or their file in spec.valuesFiles."),
    **dict.fromkeys(("--namespace", "-n"), "An addon's namespace is its spec.namespace."),
}


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in _BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(f"{each:<8}", self.commands[each].get_short_help_str(200)) for each in names])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if not ctx.resilient_parsing:
            if args[0] in _COMMANDS:
                ctx.fail(f'There is no command "{args[0]}".\n{_COMMANDS[args[0]]}')
            for flag in (each for each in (word.partition("=")[0] for word in args[1:]) if each in _FLAGS):
                ctx.fail(f"There is no option {flag}.\n{_FLAGS[flag]}")
        return super().resolve_command(ctx, args)
