import time

PATIENCE_SECONDS = 120


def eventually(look, *, seconds=PATIENCE_SECONDS):
    """The first truthy thing that `look` returns."""
    deadline, pause = time.monotonic() + seconds, 0.03
    while not (found := look()):
        assert time.monotonic() < deadline, f"Still waiting for {look} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.4)
    return found
