"""JSON files that one run leaves for another."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from dubclf.portable.errors import check_version as check_version
from dubclf.support.errors import UserError
from dubclf.support.language import Phrase, tr


class Record(BaseModel):
    format_version: int = 1


RecordT = TypeVar("RecordT", bound=Record)


def read_record(kind: type[RecordT], path: Path, if_damaged: str | Phrase | None = None) -> RecordT | None:
    """None if it is missing. So is a damaged one that a stage can make again: the others give their remedy."""
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content.get("format_version", 1), kind.model_fields["format_version"].default)
        return kind.model_validate(content)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError) as error:
        if if_damaged:
            raise UserError(tr("{} is damaged. {}", path, if_damaged)) from error
        return None
