"""What is in force for a project: the baseline, the org's layer, and the project's own."""

from dataclasses import dataclass
from pathlib import Path

from apps.core.text import digest

_HERE = Path(__file__).parent

SCHEMA = (_HERE / "schema.cedarschema").read_text()
BASELINE = (_HERE / "baseline.cedar").read_text()
PRESETS = {path.stem: path.read_text() for path in sorted(_HERE.glob("presets/*.cedar"))}
SAFE_DEFAULT = ("ask-before-ci-changes", "no-pushing", "no-secret-files")


def summary_of(preset: str) -> str:
    return PRESETS[preset].partition("\n")[0].removeprefix("// ")


@dataclass(frozen=True)
class Layer:
    text: str = ""
    presets: tuple[str, ...] = ()
    revision: int = 0
    """Zero until one is published."""

    @property
    def texts(self) -> list[str]:
        return [*(PRESETS[name] for name in self.presets), self.text]


@dataclass(frozen=True)
class Policy:
    org: Layer = Layer(presets=SAFE_DEFAULT)
    project: Layer = Layer()

    @property
    def hash(self) -> str:
        """Over each layer's own digest, so that a rule cannot move between them unnoticed."""
        layers = ([BASELINE, *self.org.texts], self.project.texts)
        return digest("".join(digest("\n".join(texts)) for texts in layers))
