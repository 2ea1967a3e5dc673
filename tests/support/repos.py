import subprocess
import tempfile
from pathlib import Path

from apps.runner.git import EXECUTABLE, ISOLATED


class Repo:
    """A user's own repository."""

    def __init__(self, path, *, branch="main", files=None):
        self.path, self.branch = Path(path), branch
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", branch)
        self.commit(files or {"README.md": "A project.\n"})

    def __str__(self):
        return str(self.path)

    def git(self, *arguments, cwd=None):
        done = subprocess.run(
            [EXECUTABLE, *map(str, arguments)],
            cwd=cwd or self.path,
            env=ISOLATED,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files, *, folder=None):
        for name, content in files.items():
            path = (folder or self.path) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, *, folder=None):
        self.write(files, folder=folder)
        self.git("add", "-A", cwd=folder)
        self.git("commit", "-qm", "A person's commit", cwd=folder)
        return self.git("rev-parse", "HEAD", cwd=folder)

    def push_to(self, branch, files):
        with tempfile.TemporaryDirectory() as clone:
            self.git("clone", "-q", "-b", branch, self.path, clone)
            commit = self.commit(files, folder=Path(clone))
            self.git("push", "-q", "origin", branch, cwd=clone)
        return commit

    def make_bare(self):
        bare = self.path.with_suffix(".git")
        self.git("clone", "-q", "--bare", self.path, bare)
        self.path = bare
        return self

    def hook(self, name, script):
        path = self.path / self.git("rev-parse", "--git-path", f"hooks/{name}")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def tip(self, branch=None):
        return self.git("rev-parse", branch or self.branch)

    def read(self, name, branch=None):
        return self.git("show", f"{branch or self.branch}:{name}")

    def files(self, branch=None):
        return self.git("ls-tree", "-r", "--name-only", branch or self.branch).splitlines()

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").splitlines()
