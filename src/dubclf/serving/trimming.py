"""`export --trim`: an exported encoder without the tokens of other languages.

Its tokenizer and its table of embeddings lose the same tokens. A text that needs none of them gets the same answer as
before. Any other is cut into smaller pieces, or into unknown ones.
"""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from dubclf.portable.text import Text
from dubclf.portable.tidying import tidy_texts
from dubclf.portable.tokens import TextTokenizer
from dubclf.support.errors import UserError
from dubclf.support.files import read_json, write_text
from dubclf.support.language import tr

# An alphabet is the project's if it has this share of the letters.
LEAST_SHARE = 0.1
# Russian texts have brands, links and codes in them, so the commonest ASCII tokens stay as well.
ASCII_TOKENS = 15_000
SAMPLED_TEXTS = 20_000

# For each token that stays, by its old number, its new one.
NewIds = dict[int, int]


@dataclass(frozen=True)
class Trimmer:
    """Keeps the tokens that these texts have, and those that other texts in their alphabets could."""

    texts: list[Text]

    @cached_property
    def alphabets(self) -> list[str]:
        letters = Counter(letter for text in self.texts[:SAMPLED_TEXTS] for letter in "".join(text) if letter.isalpha())
        by_alphabet: Counter[str] = Counter()
        for letter, times in letters.items():
            by_alphabet[_alphabet_of(letter)] += times
        return [name for name, times in by_alphabet.most_common() if times >= LEAST_SHARE * letters.total()]

    def trim(self, folder: Path, config: dict[str, Any]) -> dict[str, Any]:
        """Rewrite model.onnx and tokenizer.json, and return the dub_config.json that fits them."""
        tokenizer = TextTokenizer.load(folder, config)
        description = read_json(folder / "tokenizer.json")
        kept = self._tokens_to_keep(tokenizer) | {config["pad_id"], *(one["id"] for one in description["added_tokens"])}
        new_ids = {old: new for new, old in enumerate(sorted(_with_their_parts(kept, description["model"])))}
        _trim_embeddings(folder / "model.onnx", list(new_ids))
        write_text(folder / "tokenizer.json", json.dumps(_renumbered(description, new_ids), ensure_ascii=False))
        # It names the old numbers.
        (folder / "tokenizer_config.json").unlink(missing_ok=True)
        return config | {"pad_id": new_ids[config["pad_id"]]}

    def _tokens_to_keep(self, tokenizer: TextTokenizer) -> set[int]:
        # A vocabulary has its commonest tokens first.
        numbers = sorted(tokenizer.backend.get_vocab().values())
        pieces = tokenizer.backend.decode_batch([[number] for number in numbers], skip_special_tokens=False)
        kept = set(tokenizer(list({*self.texts, *tidy_texts(self.texts)})).ids.tolist())
        in_ascii = []
        for number, piece in zip(numbers, pieces, strict=True):
            letters = "".join(filter(str.isalpha, piece))
            if all(_alphabet_of(letter) in self.alphabets for letter in letters) or (
                piece.isascii() and len(letters) == 1
            ):
                kept.add(number)
            elif piece.isascii():
                in_ascii.append(number)
        return kept.union(in_ascii[:ASCII_TOKENS])


@cache
def _alphabet_of(letter: str) -> str:
    """Such as "Cyrillic"."""
    return unicodedata.name(letter, "").partition(" ")[0].capitalize()


def _with_their_parts(kept: set[int], model: dict[str, Any]) -> set[int]:
    """Those tokens, the unknown one, and all through which byte-pair encoding builds them."""
    if model["type"] == "Unigram":
        return kept | ({model["unk_id"]} - {None})
    numbers = model["vocab"]
    kept = kept | ({numbers.get(model.get("unk_token"))} - {None})
    for first, second, merged in reversed(list(_merges(model))):
        if numbers[merged] in kept:
            kept |= {numbers[first], numbers[second]}
    return kept


def _merges(model: dict[str, Any]) -> Iterable[tuple[str, str, str]]:
    """Each pair of tokens that is merged, and what it becomes."""
    for merge in model.get("merges", []):
        first, second = merge.split(" ") if isinstance(merge, str) else merge
        yield first, second, first + second.removeprefix(model.get("continuing_subword_prefix") or "")


def _renumbered(description: dict[str, Any], new_ids: NewIds) -> dict[str, Any]:
    """The content of tokenizer.json, with only these tokens."""
    model = dict(description["model"])
    if model["type"] == "Unigram":
        model["vocab"] = [entry for number, entry in enumerate(model["vocab"]) if number in new_ids]
        model["unk_id"] = new_ids.get(model["unk_id"])
    else:
        model["vocab"] = {token: new_ids[number] for token, number in model["vocab"].items() if number in new_ids}
    if "merges" in model:
        model["merges"] = [tokens[:2] for tokens in _merges(model) if all(token in model["vocab"] for token in tokens)]
    return description | {
        "model": model,
        "added_tokens": [token | {"id": new_ids[token["id"]]} for token in description["added_tokens"]],
        "post_processor": _renumbered_processor(description["post_processor"], new_ids),
        "padding": None,
    }


def _renumbered_processor(processor: dict[str, Any] | None, new_ids: NewIds) -> dict[str, Any] | None:
    """It names the tokens that it puts around a text by their numbers."""
    if processor is None:
        return None
    changed = dict(processor)
    for role in processor.keys() & {"cls", "sep"}:
        token, number = processor[role]
        changed[role] = [token, new_ids[number]]
    if "special_tokens" in processor:
        changed["special_tokens"] = {
            name: token | {"ids": [new_ids[number] for number in token["ids"]]}
            for name, token in processor["special_tokens"].items()
        }
    if "processors" in processor:
        changed["processors"] = [_renumbered_processor(inner, new_ids) for inner in processor["processors"]]
    return changed


def _trim_embeddings(path: Path, rows: list[int]) -> None:
    import onnx

    model = onnx.load(path)
    graph = model.graph
    token_ids = {"input_ids"}
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[0] in token_ids:
            token_ids.update(node.output)
    names = {node.input[0] for node in graph.node if node.op_type == "Gather" and node.input[1] in token_ids}
    tables = [tensor for tensor in graph.initializer if tensor.name in names]
    if not tables:
        raise UserError(tr("This encoder has no plain table of embeddings, so it cannot be trimmed. Leave --trim out."))
    for table in tables:
        table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table)[rows], table.name))
    # Some state the table's old shape.
    del graph.value_info[:]
    weights = path.with_suffix(".onnx.data")
    is_apart = weights.exists()
    weights.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=is_apart, location=weights.name)
