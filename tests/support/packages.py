"""Published specs and samples, fetched from npm on first use and kept in the cache."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from rensei.home import cache_folder


def npm_file(package, version, member):
    """One file of a package, which is unpacked and never installed or run."""
    path = cache_folder() / "test-packages" / f"{package.replace('/', '-')}-{version}" / member
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            pack = ["npm", "pack", "--silent", "--ignore-scripts", f"{package}@{version}"]
            subprocess.run(pack, cwd=scratch, check=True, capture_output=True)
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                content = archive.extractfile(f"package/{member}").read()
            Path(scratch, "file").write_bytes(content)
            Path(scratch, "file").replace(path)
    return path
