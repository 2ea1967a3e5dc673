"""Five tools under their short names, with the arguments that go with those."""

from pydantic import Field

from apps.runner.tools.base import FilePath, Folder, Tool, Workbench
from apps.runner.tools.editing import EditFile, WriteFile
from apps.runner.tools.reading import GlobFiles, GrepSearch, ReadFile
from apps.runner.tools.running import RunCommand


class Read(ReadFile):
    __doc__ = ReadFile.__doc__


class Search(Tool):
    """Find lines that match a regular expression, or with no pattern, list files.

    Files that git ignores are left out.
    """

    pattern: str = Field(default="", description="A Python regular expression.")
    path: Folder = "."

    def perform(self, bench: Workbench) -> str:
        if self.pattern:
            return GrepSearch(pattern=self.pattern, path=self.path).perform(bench)
        return GlobFiles(path=self.path).perform(bench)


class Edit(Tool):
    __doc__ = EditFile.__doc__

    path: FilePath
    old: str = Field(min_length=1, description="The text as it is now, indentation included.")
    new: str

    def perform(self, bench: Workbench) -> str:
        return EditFile(path=self.path, search=self.old, replace=self.new).perform(bench)


class Write(WriteFile):
    __doc__ = WriteFile.__doc__


class Run(RunCommand):
    __doc__ = RunCommand.__doc__
