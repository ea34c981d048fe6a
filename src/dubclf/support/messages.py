"""A message that a record holds: an id and its values, put into words only where it is shown."""

from pydantic import BaseModel, ConfigDict, model_validator

from dubclf.support.errors import class_listing, listing
from dubclf.support.language import fill, speaking, translated
from dubclf.support.wording import WORDING

Value = int | float | str | list[int] | list[str]


class Message(BaseModel):
    """`str` gives it in the language that is being spoken. A list among its values is shown by its first few items."""

    model_config = ConfigDict(frozen=True)

    id: str
    values: dict[str, Value] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_stored_sentence(cls, stored: object) -> object:
        """dubclf 0.1 and 0.2 stored the English itself."""
        return {"id": "verbatim", "values": {"text": stored}} if isinstance(stored, str) else stored

    def __str__(self) -> str:
        values = dict(self.values)
        for name, value in self.values.items():
            if isinstance(value, list):
                values[name] = class_listing(value) if name == "classes" else listing(value)
        return fill(translated(WORDING[self.id]), **values)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def english(self) -> str:
        """For files that programs read, which are in English whatever the report's language."""
        with speaking("en"):
            return str(self)


def message(message_id: str, /, **values: Value) -> Message:
    return Message(id=message_id, values=values)


def verbatim(text: str) -> Message:
    """A message that is the same in every language, such as the name of a model."""
    return message("verbatim", text=text)
