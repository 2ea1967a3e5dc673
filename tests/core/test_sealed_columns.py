"""A column that is missing from `apps.core.sealed` would be lost when the key is rotated."""

import re

from django.apps import apps

from apps.core import sealed

ADVICE = "Make each a SealedField, or pass it to apps.core.sealed.register."
CIPHERTEXT = r'(^|")v1:[A-Za-z0-9+/]{38,}=*("|$)'
TEXT_COLUMNS = """
SELECT table_name, column_name FROM information_schema.columns
WHERE table_schema = 'public' AND data_type IN ('text', 'character varying', 'jsonb')
"""


def registered():
    return {str(column) for column in sealed.columns()}


def unregistered_ciphertext(stack):
    """The columns in which something encrypted lies now, whatever they are called."""
    searches = [
        f"(SELECT '{table}.{name}' FROM {table} WHERE \"{name}\"::text ~ '{CIPHERTEXT}' LIMIT 1)"
        for table, name in stack.sql(TEXT_COLUMNS)
    ]
    return {column for (column,) in stack.sql(" UNION ALL ".join(searches))} - registered()


def test_every_column_that_is_named_like_ciphertext_is_registered():
    named = {
        f"{model._meta.db_table}.{field.name}"
        for model in apps.get_models()
        for field in model._meta.local_fields
        if re.search("cipher|encrypted|sealed", field.name)
    }

    assert "orgs_secret.ciphertext" in named
    assert named <= registered(), ADVICE


def test_no_other_column_holds_ciphertext(stack, team, monkeypatch):
    team.post("secrets", name="token", value="hunter2")

    assert not unregistered_ciphertext(stack), ADVICE

    monkeypatch.setattr(sealed, "columns", list)
    assert "orgs_secret.ciphertext" in unregistered_ciphertext(stack)
