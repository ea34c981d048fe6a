"""What `data.aliases` makes of a class's name."""

from collections.abc import Container, Mapping

from dubclf.dataset.slips import without_decoration
from dubclf.portable.text import class_key, clean

# For one label column, the new name for each class key that is renamed. An empty name means no label.
Aliases = dict[str, str]


def aliases_from(setting: Mapping[str, str]) -> Aliases:
    return {class_key(clean(old)): clean(new) for old, new in setting.items()}


def renamed(name: str, aliases: Aliases) -> str:
    """The name for a label as the collector or a person has written it."""
    if not aliases:
        return name
    key = class_key(name)
    return aliases.get(key, aliases.get(without_decoration(key), name))


def todays_name(name: str, aliases: Aliases, todays_keys: Container[str]) -> str:
    """The name for a class of an earlier day, such as a model's.

    That has been through the aliases of its own day. So one that is still a class stays, or a swap would be undone.
    """
    return name if class_key(name) in todays_keys else renamed(name, aliases)
