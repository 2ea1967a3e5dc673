"""The tool that reads the import graph as a whole."""

import os
from collections import Counter

from apps.codeintel.architecture import RECENT_CHANGES, architecture_of
from apps.codeintel.paths import joined
from apps.runner.tools.base import Folder, bounded
from apps.runner.tools.surveys import Survey, Surveyor
from apps.runner.tools.tree import files_in, git


class GetArchitecture(Survey):
    """See the import cycles, the hot spots, and the layers in which folders use each other."""

    path: Folder = "."

    def report(self, tree: Surveyor) -> str:
        folder = tree.allowed(self.path)
        graph = tree.graph(tree.files(first=set(files_in(folder))))
        commits = Counter(os.fsdecode(git(*RECENT_CHANGES)).split("\0"))
        return bounded(architecture_of(graph, joined(folder), commits).in_words(), nothing="")
