"""The labels to put before a person, each queue in the order in which it is best worked through."""

import random
import threading
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubclf.analysis.picking import ranked
from dubclf.analysis.similar import similar_together
from dubclf.checking.input_file import Labels, read_input
from dubclf.checking.item import Item as Item
from dubclf.checking.item import with_answer
from dubclf.checking.last_sample import last_sample, remember_sample
from dubclf.checking.random_groups import rows_of_random_groups
from dubclf.checking.unlabelled import answers_for, labelled_keys, lacking_a_label, uncertainties, without_twins
from dubclf.dataset.hand_work.applying import JudgedRow
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.identity import text_hash, text_key
from dubclf.dataset.inventory import ClassHistory, read_inventory
from dubclf.dataset.labels import names_in
from dubclf.dataset.naming import columns_named
from dubclf.dataset.rows import read_rows
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX
from dubclf.dataset.steps import take_snapshot
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.portable.text import Text, class_key
from dubclf.reading.files import read_content
from dubclf.reading.table import name_key
from dubclf.report.answered import AnsweredRows
from dubclf.report.sections.labels import labels_of_batch, labels_of_rows, suspects
from dubclf.serving.classifier import Classifier
from dubclf.serving.neighbours import Neighbours, neighbours_among
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT

# Similar rows are those that have a label, out of this many of the nearest.
NEAREST_SEARCHED = 20


class SimilarRow(NamedTuple):
    label: str
    text: str
    line: int


class Queues:
    """Made from the last run's results, and from the hand work as it is now."""

    def __init__(self, current: CurrentRows, column: str | None = None) -> None:
        """With a `column`, every queue is of that label column alone."""
        self.current = current
        self.rows = read_rows(DEFAULT_LAYOUT.processed)
        self.schema = self.rows.schema
        self.columns = columns_named(column, self.schema.columns)
        self.column = None if column is None else self.columns[0].name
        self._index_lock = threading.Lock()

    @cached_property
    def answered(self) -> AnsweredRows:
        return AnsweredRows.read(self.rows, DEFAULT_LAYOUT)

    def suspects(self) -> list[Item]:
        """The disputed labels, the likeliest error first."""
        return self._unjudged(suspects(self.answered))

    def batch(self, number: int) -> list[Item]:
        return self._unjudged(labels_of_batch(number, self.answered))

    def lines(self, lines: range) -> list[Item]:
        """The labels that stood on these lines when the rows were prepared, the likeliest error first."""
        members = np.array([line in lines for line in self.answered.origins.lines]) & ~self.rows.added
        if not members.any():
            raise UserError(tr("No row on lines {}-{} was in the last run.", lines.start, lines.stop - 1))
        return self._unjudged(labels_of_rows(members, self.columns, self.answered))

    def pair(self, column: LabelColumn, classes: list[int]) -> list[Item]:
        """The rows that have one of the classes at these two positions, while the model answers the other."""
        labels = self.rows.targets[column.name].matrix[:, classes]
        answers = self.answered.oof.predicted[column.name][:, classes]
        is_confused = np.asarray((labels[:, ::-1] & answers & ~labels).any(axis=1))
        return self._unjudged(labels_of_rows(is_confused, [column], self.answered))

    def of_class(self, column: LabelColumn, position: int) -> list[Item]:
        """All its rows and test rows, with similar texts together. Those that have been checked before come last."""
        members = self.rows.targets[column.name].matrix[:, position]
        items = self._items(labels_of_rows(members, [column], self.answered))
        standing = [item for item in items if not self._is_overruled(item)]
        standing += self._test_rows_of(column, column.classes[position])
        order = similar_together([" ".join(item.text) for item in standing])
        marked = [replace(standing[index], was_checked=self._is_judged(standing[index])) for index in order]
        return sorted(marked, key=lambda item: item.was_checked)

    def unlabelled(self) -> list[Item]:
        """The labels that the file's rows lack, in the order of `dubclf suggest`, with the model in use's answers."""
        settings = self.current.work.settings
        current = take_snapshot(read_content(Path(settings.path)), settings)
        lines_by_column = {}
        for column in self.columns:
            lacking = lacking_a_label(current, column.name)
            waiting = [text for text in lacking if self.waits_for_a_label(text, column.name)]
            kept = without_twins(waiting, labelled_keys(current, column.name), settings.twin_similarity)
            lines_by_column[column.name] = {text: lacking[text] for text in kept}
        texts = list(dict.fromkeys(chain(*lines_by_column.values())))
        if not texts:
            return []
        model = Classifier(DEFAULT_LAYOUT.best)
        answers = answers_for(texts, model)
        doubt = uncertainties(answers.probabilities, model.schema.columns, self.column)
        items = []
        for index in ranked([" ".join(text) for text in texts], doubt):
            for name, lines in lines_by_column.items():
                if texts[index] in lines:
                    item = Item(texts[index], name, line=lines[texts[index]])
                    items.append(with_answer(item, model.schema, answers, index))
        return items

    def waits_for_a_label(self, text: Text, column: str) -> bool:
        """Of a text that has none in this column. A cell that the collector has left empty waits only if asked for."""
        collected = self.current.collected
        is_the_users = text in collected.file.unlabelled or not collected.readers[column].names
        return (is_the_users or column == self.column) and not self.hand_work_on(Item(text, column))

    def texts_of(self, source: Path, text_columns: list[str]) -> dict[Text, Labels]:
        """Those of any file, with their labels. Test rows and their twins are left out, as they may never train."""
        work = self.current.work
        found = read_input(source, text_columns, work.settings, self.current.collected.readers)
        kept = without_twins(found, list(map(text_key, work.test.texts)), work.settings.twin_similarity)
        return {text: found[text] for text in kept}

    def from_input(self, labels_by_text: dict[Text, Labels]) -> list[Item]:
        """Their labels that have no verdict yet, the text of which the model in use is least sure first."""
        texts = list(labels_by_text)
        if not texts:
            return []
        note(tr("The model in use is answering the texts ({:,}).", len(texts)))
        model = Classifier(DEFAULT_LAYOUT.best)
        answers = answers_for(texts, model)
        items_by_text = []
        for index, text in enumerate(texts):
            given = labels_by_text[text]
            items = [Item(text, column.name, given.get(column.name, ""), is_from_input=True) for column in self.columns]
            items_by_text.append([with_answer(item, model.schema, answers, index) for item in items])
        items_by_text.sort(key=lambda items: min(item.confidence or 0 for item in items))
        return [item for items in items_by_text for item in items if self.is_pending(item)]

    def sample_among(self, texts: list[Text], size: int) -> list[Item]:
        """As `sample`, of texts that need not be in the labels file. Those with a verdict are passed over."""
        unjudged = [text for text in texts if not self.current.work.verdicts_alike(text)]
        if len(unjudged) < size:
            note(tr("The file has only {:,} different texts that have no verdict and are no test rows.", len(unjudged)))
        chosen = random.Random(self.rows.manifest.digest).sample(unjudged, min(size, len(unjudged)))
        return [Item(text, column.name, is_for_test=True) for text in chosen for column in self.columns]

    def sample(self, size: int) -> list[Item]:
        """Every label of about this many random rows, which are to become test rows. No label is shown."""
        rest = self.rest_of_the_last_sample()
        if rest and size == last_sample().size:
            note(tr("Going on with the last sample. For a new one, ask for another size."))
            return rest
        if len(self.untouched_texts) >= size:
            groups = dict.fromkeys(random.Random(self.rows.manifest.digest).sample(self.untouched_texts, size), "")
        else:
            groups = {self.rows.texts[row]: self.rows.groups[row] for row in rows_of_random_groups(self.rows, size)}
            groups = {text: "" if group.startswith(TEXT_GROUP_PREFIX) else group for text, group in groups.items()}
        remember_sample(size, groups)
        return self._blind_items(groups)

    @cached_property
    def untouched_texts(self) -> list[Text]:
        """In a file that only the user labels, those that they have not met. As test rows, these cost no label."""
        collected, work = self.current.collected, self.current.work
        if any(reader.names for reader in collected.readers.values()):
            return []
        return [text for text in collected.file.unlabelled if not (work.verdicts_alike(text) or work.test.alike(text))]

    def rest_of_the_last_sample(self) -> list[Item]:
        """Its labels that are still to give. None unless it has been begun."""
        groups = last_sample().groups
        if not groups:
            return []
        file = self.current.collected.file
        known = [*(entry.text for entry in file.snapshot.entries), *file.unlabelled, *self.rows.texts]
        texts = {text_hash(text): text for text in [*known, *self.current.work.test.texts]}
        items = self._blind_items({texts[hashed]: group for hashed, group in groups.items() if hashed in texts})
        pending = list(filter(self.is_pending, items))
        return pending if len(pending) < len(items) else []

    def _blind_items(self, groups: dict[Text, str]) -> list[Item]:
        return [
            Item(text, column.name, is_for_test=True, group=group)
            for text, group in groups.items()
            for column in self.columns
        ]

    def similar_rows(self, item: Item, count: int) -> list[SimilarRow]:
        """Up to `count` other rows that have a label in its column, the closest first. A test row has none."""
        if item.is_for_test:
            return []
        column = self.answered.origins.columns[item.column]
        truth = self.rows.targets[item.column]
        with self._index_lock:
            nearest = self._neighbours(item.text, NEAREST_SEARCHED)
        others = [other for other in nearest if other != item.row and truth.given[other]]
        similar = (
            SimilarRow(label, self.answered.text(other), self.answered.origins.lines[other])
            for other, label in zip(others, map(column.as_cell, column.decode(truth.matrix[others])), strict=True)
            if not self._is_overruled(Item(self.rows.texts[other], item.column, label))
        )
        return list(islice(similar, count))

    def likely_classes(self, item: Item, count: int) -> list[tuple[str, float]]:
        """Up to `count` classes with their probabilities, the likeliest first. The suggested are among them.

        A test row has none.
        """
        if item.confidence is None:
            return []
        column = self.answered.origins.columns[item.column]
        shares = dict(item.probabilities)
        if item.row is not None:
            shares = dict(
                zip(column.classes, self.answered.oof.probabilities[item.column][item.row].tolist(), strict=True)
            )
        suggested = item.suggested.split(column.separator) if column.separator else [item.suggested]
        if not column.separator:
            # A batch's suggestion is its exam's, with which the folds may disagree.
            others = sum(share for name, share in shares.items() if name != item.suggested)
            shares = {name: share * (1 - item.confidence) / max(others, 1e-9) for name, share in shares.items()}
            shares[item.suggested] = item.confidence
        shown = sorted(shares.items(), key=lambda pair: (pair[0] not in suggested, -pair[1]))[:count]
        return sorted(shown, key=lambda pair: -pair[1])

    def is_pending(self, item: Item) -> bool:
        """Whether it still waits for a verdict, with the hand work as it is now."""
        if item.is_for_test:
            return bool(item.given) == bool(self.current.work.test.label(item.text, item.column))
        if item.is_from_input:
            return not (self.hand_work_on(item) or self.current.work.test.alike(item.text))
        return not (self._is_overruled(item) if item.was_checked else self._is_judged(item))

    def hand_work_on(self, item: Item) -> list[str]:
        """In words, the verdicts on its label and its row, and its label as a test row."""
        verdicts = [verdict for row in self.current.meant_by(item.text) for verdict in row.verdicts_in(item.column)]
        words = [verdict.in_words for verdict in dict.fromkeys(verdicts)]
        if label := self.current.work.test.label(item.text, item.column):
            words.append(tr("a test row with the label {}", label))
        return words

    def _is_judged(self, item: Item) -> bool:
        """Whether a verdict is about this label, even one that was recorded since the last run."""
        if item.is_for_test:
            return False
        if self._is_overruled(item):
            return True
        has_verdicts = bool(self.current.work.verdicts_alike(item.text))
        return has_verdicts and all(row.verdicts_in(item.column) for row in self._rows_of(item))

    def _is_overruled(self, item: Item) -> bool:
        """Whether a verdict has since dropped this label, or given the row another, or made it a test row or a twin."""
        work = self.current.work
        return bool(work.test.alike(item.text) or (work.verdicts_alike(item.text) and not self._rows_of(item)))

    def _rows_of(self, item: Item) -> list[JudgedRow]:
        """Those that still have its text and its label."""
        rows = [row for row in self.current.meant_by(item.text) if not row.is_dropped]
        return [row for row in rows if not item.given or self.current.shows(row, item.given, item.column)]

    @cached_property
    def _neighbours(self) -> Neighbours:
        return neighbours_among(self.rows)

    def _unjudged(self, labels: pd.DataFrame) -> list[Item]:
        return [item for item in self._items(labels) if not self._is_judged(item)]

    def _items(self, labels: pd.DataFrame) -> list[Item]:
        """From a table in the form of `suspects`. A text that stands in several rows with one label is listed once."""
        items: dict[tuple[Text, str, str], Item] = {}
        for label in labels[labels["column"].isin([column.name for column in self.columns])].itertuples():
            text = self.rows.texts[label.Index]
            item = Item(text, label.column, label.given, row=label.Index, line=label.line or None)
            if not np.isnan(label.confidence):
                item = replace(item, suggested=label.suggested, confidence=label.confidence)
            items.setdefault((text, item.column, item.given), item)
        return list(items.values())

    def _test_rows_of(self, column: LabelColumn, name: str) -> list[Item]:
        """Those that have this class, or one that was split into it and is no more."""
        splits = read_inventory().classes.get(column.name, ClassHistory()).splits
        parents = {split.parent for split in splits if class_key(split.child) == class_key(name)}
        keys = set(map(class_key, {name, *parents.difference(column.classes)}))
        test = self.current.work.test.scored()
        return [
            Item(text, column.name, given=column.as_cell(label), is_for_test=True, group=group)
            for text, group, label in zip(test.texts, test.groups, test.labels.get(column.name, []), strict=False)
            if not keys.isdisjoint(map(class_key, names_in(label)))
        ]


class FirstLabels(Queues):
    """For label columns that no model answers yet. It needs no run, and its only queue is of the unlabelled rows."""

    def __init__(self, current: CurrentRows, columns: list[LabelColumn], column: str | None) -> None:
        self.current = current
        self.schema = Schema(text_columns=current.work.settings.text, columns=columns)
        self.columns = columns
        self.column = column

    def unlabelled(self) -> list[Item]:
        """As varied as may be, so that the first labels meet most classes."""
        line_by_text = self.current.collected.lacking_labels([column.name for column in self.columns])
        texts = without_twins(line_by_text, [], self.current.work.settings.twin_similarity)
        # The first of those that look alike are picked, and a file's first texts may all be of one kind.
        random.Random(0).shuffle(texts)
        order = ranked([" ".join(text) for text in texts], np.ones(len(texts)))
        items = (
            Item(texts[index], column.name, line=line_by_text[texts[index]])
            for index in order
            for column in self.columns
        )
        return [item for item in items if self.current.lacks_label(item.text, item.column) and self.is_pending(item)]

    def similar_rows(self, item: Item, count: int) -> list[SimilarRow]:
        return []


def open_queues(current: CurrentRows, column: str | None) -> Queues:
    """Those of the last run, unless the label columns that are asked for wait for their first labels."""
    collected = current.collected
    columns = [
        LabelColumn(
            name=name, classes=sorted({*reader.names, *current.work.named_classes(reader)}), separator=reader.separator
        )
        for name, reader in collected.readers.items()
    ]
    if DEFAULT_LAYOUT.ranking.exists():
        answered = read_rows(DEFAULT_LAYOUT.processed).targets
        columns = [one for one in columns if one.name not in answered and not collected.readers[one.name].names]
    columns = [one for one in columns if column is None or name_key(one.name) == name_key(column)]
    if columns and collected.lacking_labels([one.name for one in columns]):
        return FirstLabels(current, columns, column and columns[0].name)
    return Queues(current, column)
