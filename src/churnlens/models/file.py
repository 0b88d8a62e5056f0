"""The model file: versioned JSON, laid out in docs/model-format.md. Reading one never runs any of it as code."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from churnlens.errors import FileError, ModelFileError
from churnlens.findings import Finding, by_severity
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import block_logits
from churnlens.records import plain
from churnlens.regression.equation import Equation
from churnlens.version import __version__

FORMAT = "churnlens-model"
FORMAT_VERSION = 1


class _Header(Struct):
    format: object = None
    format_version: object = None


class _File(Struct):
    format: str
    format_version: int
    written_by: str
    model: TrainedModel


def model_json(trained: TrainedModel, findings: Iterable[Finding] = ()) -> str:
    """The text of the model's file. `findings` are kept with any that the model already has."""
    kept = msgspec.convert(plain(by_severity([*trained.findings, *findings])), tuple[Finding, ...])
    content = _File(FORMAT, FORMAT_VERSION, f"churnlens {__version__}", replace(trained, findings=kept))
    return msgspec.json.format(msgspec.json.encode(content), indent=1).decode() + "\n"


def model_file(path: str | os.PathLike[str]) -> Path:
    """The file itself, or the model.json of an output folder."""
    given = os.path.expanduser(path)  # noqa: PTH111  Path's own methods raise on odd names
    return Path(given, "model.json") if os.path.isdir(given) else Path(given)  # noqa: PTH112


def read_model(file: Path) -> TrainedModel:
    try:
        text = file.read_text("utf-8-sig", errors="surrogateescape")
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read the model {file}: {getattr(error, 'strerror', None) or error}.") from None
    return parse_model(text, str(file))


def parse_model(text: str, name: str) -> TrainedModel:
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        if f'"{FORMAT}"' in text[:200] or not text.strip():
            raise _damaged(name, "it is cut short or is not valid JSON") from None
        header = _Header()
    if header.format != FORMAT:
        raise ModelFileError(
            f"{name} is not a churnlens model. Give the model.json that `churnlens fit`, `churnlens orders` or "
            "model.save wrote."
        )
    if type(header.format_version) is not int or header.format_version < 1:
        raise _damaged(name, "it has no format version")
    if header.format_version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} is from a newer version of churnlens: its format is {header.format_version}, and churnlens "
            f"{__version__} reads up to {FORMAT_VERSION}. Upgrade churnlens, or fit the model again with this version."
        )
    try:
        model = msgspec.json.decode(text, type=_File).model
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _damaged(name, str(error)[:300]) from None
    if isinstance(model.scorer, Equation):
        try:
            block_logits(model.scorer, model.typical, 1)
        except (ArithmeticError, ValueError, RecursionError):
            raise _damaged(name, "it cannot score a typical customer") from None
    return model


def _damaged(name: str, cause: str) -> ModelFileError:
    return ModelFileError(f"The model file {name} is damaged: {cause}. Restore it from a copy, or fit the model again.")
