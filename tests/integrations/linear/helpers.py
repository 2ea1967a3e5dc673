import pytest

from apps.integrations.models import Issue


def workspace(**options):
    return pytest.mark.parametrize("world", [options], indirect=True, ids=[str(options)])


def row(source, issue, **fields):
    return Issue.objects.create(
        connection=source.connection, source=source, external_id=issue, reference="ENG", **fields
    )
