"""Every tool that acts on a work tree, by name."""

from collections.abc import Collection

from apps.runner.tools import (
    editing,
    history,
    phases,
    reading,
    relations,
    reverting,
    running,
    searches,
    short,
    structure,
    symbols,
)
from apps.runner.tools.base import Tool
from apps.runner.tools.names import SHORT_NAMES


def _by_name(*tools: type[Tool]) -> dict[str, type[Tool]]:
    return {tool.tool_name(): tool for tool in tools}


READING_TOOLS = _by_name(
    reading.ReadFile,
    reading.GrepSearch,
    reading.GlobFiles,
    symbols.GetFileSymbols,
    symbols.GetRepoMap,
    symbols.ReadEntity,
    relations.FindDefinition,
    relations.FindReferences,
    relations.GetImports,
    relations.GetDependents,
    relations.GetCallGraph,
    relations.FindTests,
    searches.SearchSymbols,
    searches.SearchCode,
    searches.FindDuplicates,
    structure.GetArchitecture,
    symbols.CheckSyntax,
    history.ChangedEntities,
    history.GitDiff,
    history.GitLog,
    history.GitBlame,
)
WRITING_TOOLS = _by_name(
    editing.EditFile,
    editing.WriteFile,
    editing.EditEntity,
    editing.DeleteFile,
    reverting.RevertChanges,
)
RUNNING_TOOLS = _by_name(running.RunCommand, running.RunTests, phases.AdvancePhase)
WORK_TREE_TOOLS = READING_TOOLS | WRITING_TOOLS | RUNNING_TOOLS
SHORT_TOOLS = _by_name(short.Read, short.Search, short.Edit, short.Write, short.Run)


def tools_named(names: Collection[str]) -> dict[str, type[Tool]]:
    """Under the names given. One that is named in both ways comes once, under its long name."""
    spelt_out = {SHORT_NAMES[name] for name in names if name in SHORT_NAMES}
    if not {"grep_search", "glob_files"}.issubset(names):
        spelt_out.discard("search")
    tools = SHORT_TOOLS | WORK_TREE_TOOLS
    return {name: tool for name, tool in tools.items() if name in names and name not in spelt_out}
