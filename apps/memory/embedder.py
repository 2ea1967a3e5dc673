"""A small local model that turns text into a vector. It needs no Django, and no network to run."""

import logging
import tempfile
from functools import lru_cache
from pathlib import Path
from threading import Lock

from apps.core.errors import Problem
from apps.core.text import digest, one_line

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
# Stored vectors can be compared only with those of the very same weights.
_DIGESTS = {
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    _WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_MAX_TOKENS = 128

Vector = list[float]

logger = logging.getLogger(__name__)
_loading = Lock()


class Embedder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime  # Slow to load, and most processes never embed.
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._model = onnxruntime.InferenceSession(
            folder / _WEIGHTS, options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, text: str) -> Vector:
        """One text at a time: in a batch, quantisation would make each depend on the others."""
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], dtype=numpy.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        mean = self._model.run(None, inputs)[0][0].mean(axis=0)
        return (mean / numpy.linalg.norm(mean)).tolist()


def is_in(folder: Path) -> bool:
    stamps = _stamps(folder)
    return stamps is not None and _is_sound(folder, stamps)


def embedder_in(folder: Path) -> Embedder | None:
    """None until the model has been downloaded. No restart is needed after that."""
    if not is_in(folder):
        return None
    with _loading:
        return _load(folder)


def _stamps(folder: Path) -> tuple[int, ...] | None:
    try:
        return tuple((folder / name).stat().st_mtime_ns for name in _DIGESTS)
    except OSError:
        return None


@lru_cache(maxsize=4)
def _is_sound(folder: Path, stamps: tuple[int, ...]) -> bool:
    """`stamps` is for the cache, so that a file is read again only once it has changed."""
    try:
        return all(digest((folder / name).read_bytes()) == sha for name, sha in _DIGESTS.items())
    except OSError:
        return False


@lru_cache(maxsize=1)
def _load(folder: Path) -> Embedder | None:
    try:
        return Embedder(folder)
    except Exception:  # The runtime raises no common class, and a ticket must go on without it.
        logger.exception("The embedding model in %s does not load", folder)
        return None


def download(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        (folder / _WEIGHTS).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for name, sha in _DIGESTS.items():
                file = Path(hf_hub_download(MODEL, name, revision=_REVISION, local_dir=scratch))
                if digest(file.read_bytes()) != sha:
                    raise ValueError(f"{name} is not the file that was published")
                file.replace(folder / name)
    except Exception as error:  # The hub's errors are its HTTP client's, the system's and its own.
        raise Problem(
            "no_embedder",
            f"{MODEL} could not be downloaded to {folder} ({one_line(str(error))}). Try again, or "
            f"copy its {_TOKENIZER} and {_WEIGHTS} there. Until then, memory searches by text.",
        ) from None
