"""Published specs and samples, fetched from npm or Debian on first use and kept in the cache."""

import gzip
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


def debian_file(package, member):
    """The text of one gzipped file of a package, which is unpacked and never installed."""
    path = cache_folder() / "test-packages" / package / member
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            download = ["apt-get", "download", "-qq", package]
            if subprocess.run(download, cwd=scratch, capture_output=True).returncode:
                subprocess.run(["apt-get", "update", "-qq"], check=True)
                subprocess.run(download, cwd=scratch, check=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(scratch).iterdir()), scratch], check=True)
            Path(scratch, member).replace(path)
    return gzip.decompress(path.read_bytes()).decode()
