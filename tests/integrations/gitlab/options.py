import pytest


def gitlab_with(*choices):
    """Run the test once for each set of the stand-in's options."""
    names = ["-".join(f"{key}={value}" for key, value in each.items()) for each in choices]
    return pytest.mark.parametrize("world", choices, indirect=True, ids=names)
