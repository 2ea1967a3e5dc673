from django.db.models import QuerySet

from apps.profiles.models import Profile
from apps.profiles.services import save_profile
from apps.workflows.folders.documents import Document
from apps.workflows.folders.layout import Kind
from apps.workflows.folders.rows import as_yaml, copy_fields, fields_of, row_in
from apps.workflows.folders.sync import Sync, Thing


def own_profiles() -> QuerySet[Profile]:
    return Profile.objects.exclude(org=None).order_by("name")


def apply_profiles(sync: Sync) -> None:
    stored = {each.name: each for each in own_profiles()}
    for document in sync.folder.of(Kind.PROFILE):
        _apply(sync, document, stored.pop(document.name, None))
    sync.left_alone += [Thing(Kind.PROFILE, name) for name in stored]


def _apply(sync: Sync, document: Document, stored: Profile | None) -> None:
    wanted, _ = row_in(document, Profile)
    old, new = fields_of(stored) if stored else {}, fields_of(wanted)
    if document.is_sound and old != new:
        with sync.attempt(document):
            save_profile(copy_fields(wanted, to=stored or Profile()), actor=sync.actor)
            sync.check_for_secrets(document)
            thing = Thing(Kind.PROFILE, wanted.name)
            sync.note("save", thing, old=as_yaml(old), new=as_yaml(new))


def profile_file(profile: Profile, written: Document | None) -> str:
    """The file that is there, comments and all, if it says the same."""
    fields = fields_of(profile)
    if written and fields_of(row_in(written, Profile)[0]) == fields and written.is_sound:
        return written.text
    return as_yaml(fields)
