"""The rows of the last blind sample, so that one that is half done goes on after a run has changed the rows."""

from dubclf.dataset.identity import TextHash, text_hash
from dubclf.portable.text import Text
from dubclf.support.files import write_json
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import Record, read_record

LAST_SAMPLE = STATE_FOLDER / "sample.json"


class LastSample(Record):
    # As it was asked for.
    size: int = 0
    # Each row's group, by its text, in the sample's order.
    groups: dict[TextHash, str] = {}


def last_sample() -> LastSample:
    return read_record(LastSample, LAST_SAMPLE) or LastSample()


def remember_sample(size: int, groups: dict[Text, str]) -> None:
    write_json(LAST_SAMPLE, LastSample(size=size, groups={text_hash(text): group for text, group in groups.items()}))
