import os

import pytest

from apps.runner import result

PASSED = '{"verdict": "passed", "summary": "Ça va.\nTwo lines."}\r\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_is_read_as_any_program_writes_it(tmp_path, encoding):
    (tmp_path / result.FILE_NAME).write_bytes(PASSED.encode(encoding))

    assert result.read(tmp_path) == result.Result("passed", "Ça va.\nTwo lines.")


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: path.write_text("passed"), "not JSON"),
        (lambda path: path.write_text("[" * 100_000), "not JSON"),
        (lambda path: path.write_text('{"verdict": "great"}'), "no verdict"),
        (lambda path: path.write_text('{"verdict": []}'), "no verdict"),
        (lambda path: path.write_text(" " * 2**20 + PASSED), "at most 1 MiB"),
        (lambda path: path.symlink_to(path.with_name("a file of the host")), "not a plain file"),
        (os.mkfifo, "not a plain file"),
    ],
)
def test_anything_else_is_no_verdict_and_says_what_to_write(tmp_path, make, complaint):
    (tmp_path / "a file of the host").write_text(PASSED)
    make(tmp_path / result.FILE_NAME)

    claim = result.read(tmp_path)

    assert claim.verdict is None
    assert complaint in claim.complaint
