"""What differs from one language to the next. A grammar is loaded when it is first used."""

from os import PathLike
from os.path import splitext

from apps.codeintel.languages.base import Language
from apps.codeintel.languages.go import Go
from apps.codeintel.languages.java import Java
from apps.codeintel.languages.javascript import JavaScript, Tsx, TypeScript
from apps.codeintel.languages.python import Python
from apps.codeintel.languages.rust import Rust

FilePath = str | PathLike[str]

BY_SUFFIX = {
    suffix: language
    for language in (Python(), JavaScript(), TypeScript(), Tsx(), Go(), Rust(), Java())
    for suffix in language.suffixes
}


def language_of(path: FilePath) -> Language | None:
    return BY_SUFFIX.get(splitext(path)[1].lower())
