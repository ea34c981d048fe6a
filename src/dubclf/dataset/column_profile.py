"""What a column's name and cells say about its role."""

import re
from functools import cached_property
from itertools import islice, pairwise

from dubclf.dataset.cells import FLAGS, likely_separator, list_items
from dubclf.dataset.labels import looks_like_free_text
from dubclf.reading.table import Table, name_key

SAMPLE_ROWS = 20_000
MOST_CLASSES = 1000
# A column of numbers or of prose is taken for a label only if it has this few values.
FEW_CLASSES = 20
TEXT_NAME = re.compile(r"text|message|sentence|utterance|phrase|текст|сообщение|фраза|реплика")
HALF_OF_PAIR = re.compile(
    r"_?[12]$|_[ab]$|premise|hypothesis|question|answer|query|passage|context|response|reply|вопрос|ответ"
)
# A column with one of these names is the label, whatever else there is.
THE_LABEL = re.compile(r"(^|_)(labels?|class(es)?|target|choices|метк[аи]|класс)(_|\d*$)")
LABEL_NAME = re.compile(
    THE_LABEL.pattern + r"|categor|intent|topic|(^|_)tag|sentiment|emotion|категор|тема|интент|тональн|эмоци"
)
GROUP_NAME = re.compile(
    r"group|dialog|conversation|session|thread|chat|user|author|client|customer|ticket|(^|_)(doc|video|call|file)"
    r"|групп|диалог|сесси|чат|пользовател|автор|клиент|звонок"
)
BOOKKEEPING_NAME = re.compile(
    r"(^|_)(id|uuid|idx|index|time|timestamp|ts|date|created|updated|model|confidence|score|version|annotator|split"
    r"|operator|agent|manager|оператор|менеджер"
    r"|season|episode|year|month|page|chapter|сезон|серия|эпизод|год|глава"
    r"|start|end|begin|offset|span|count|votes|likes|len|length|num|n|дата|время|номер|число|длина)($|_)|^unnamed"
    r"|^(speaker|character|персонаж|спикер|говорящий)(_name)?$"
)
NOTE_NAME = re.compile(r"note|comment|reason|explanation|rationale|примечани|комментари|пояснени|обоснован")
SOURCE_NAME = re.compile(r"(^|_)(source|origin|lang|language|locale|platform|dataset|источник|язык)($|_)")
# A column that says whether a row came out well, and its words for that.
STATUS_NAME = re.compile(r"(^|_)(status|state|answer|result|verdict|статус|результат)$")
GOOD_STATUS = re.compile(r"ok|accept(ed)?|approved|success(ful)?|done|completed|ок|принято|готово|успешно")
BAD_STATUS = re.compile(r"reject(ed)?|ignored?|error|fail(ed|ure)?|timeout|skipped|ошибка|отклонено")
LEAST_PROSE_WORDS = 2.5
RUSSIAN_LETTER = re.compile("[а-яё]", re.IGNORECASE)
# pandas writes whole numbers with a decimal whenever some cells are empty.
WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")
NUMBER_OR_TIME = re.compile(r"[-+]?\d+[.,]\d+|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}.*")


class ColumnProfile:
    def __init__(self, name: str, by_row: list[str]) -> None:
        self.name = name
        # The parts of a path or of `OUTPUT:label` count as words.
        self.key = re.sub("[.:]", "_", name_key(name))
        self.by_row = by_row
        self.cells = [cell for cell in by_row if cell]
        self.distinct = set(self.cells)
        # How many different things the rows are about. It is less than their number where several people label each.
        self.items = len(self.cells)
        self.word_count = sum(len(cell.split()) for cell in self.distinct)
        self.is_numeric = all(map(WHOLE_NUMBER.fullmatch, self.distinct))
        self.is_measure = all(map(NUMBER_OR_TIME.fullmatch, self.distinct)) and not self.is_numeric
        self.is_flag = all(cell.casefold() in FLAGS for cell in self.distinct)
        self.is_link = all(cell.startswith(("http://", "https://")) for cell in self.distinct)

    @property
    def is_named_text(self) -> bool:
        return bool(TEXT_NAME.fullmatch(re.split("[.:]", name_key(self.name))[-1]))

    @property
    def is_named_label(self) -> bool:
        """With no other word, as `pred_label` has."""
        return bool(THE_LABEL.fullmatch(self.key))

    def named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.key))

    @cached_property
    def separator(self) -> str | None:
        return likely_separator(self.cells)

    @property
    def is_prose(self) -> bool:
        is_varied = len(self.distinct) > min(self.items / 5, MOST_CLASSES)
        # A group may be a person's full name, which has a few words too.
        least_words = 5 if self.named(GROUP_NAME) else LEAST_PROSE_WORDS
        is_wordy = self.word_count >= least_words * len(self.distinct)
        return is_varied and is_wordy and not self.named(LABEL_NAME) and list_items(self.cells[0]) is None

    @cached_property
    def is_list_of_texts(self) -> bool:
        lists = [list_items(cell) or [] for cell in self.distinct]
        texts = {text for items in lists for text in items}
        is_wordy = sum(len(text.split()) for text in texts) >= LEAST_PROSE_WORDS * len(texts)
        return is_wordy and len(texts) > len(self.cells) and not self.named(LABEL_NAME)

    @property
    def good_statuses(self) -> list[str]:
        """If it tells the rows that came out well from those that did not, its values for the former."""
        if not (self.named(STATUS_NAME) and any(BAD_STATUS.fullmatch(cell.casefold()) for cell in self.distinct)):
            return []
        return sorted(cell for cell in self.distinct if GOOD_STATUS.fullmatch(cell.casefold()))

    @property
    def is_russian(self) -> bool:
        russian_cells = [cell for cell in self.distinct if RUSSIAN_LETTER.search(cell)]
        return len(russian_cells) > len(self.distinct) / 2

    @property
    def comes_in_runs(self) -> bool:
        """A collector writes one source's rows together, so a group's value seldom comes back once it has changed."""
        runs = 1 + sum(one != other for one, other in pairwise(self.cells))
        return len(self.distinct) >= 10 and runs <= 1.2 * len(self.distinct)

    @property
    def could_be_label(self) -> bool:
        classes = len(self.distinct)
        if classes < 2 or self.is_measure or self.is_link or self.named(NOTE_NAME):
            return False
        if looks_like_free_text(classes, len(self.cells)) and not self.separator:
            return False
        if self.named(LABEL_NAME):
            # `label_id` is a label, and `label_confidence` is not.
            return self.key.endswith("id") or not self.named(BOOKKEEPING_NAME)
        if self.named(BOOKKEEPING_NAME) or self.named(GROUP_NAME) or self.comes_in_runs:
            return False
        if self.separator:
            return True
        most_classes = FEW_CLASSES if self.is_numeric or self.is_prose else MOST_CLASSES
        return classes <= most_classes

    @property
    def could_be_text(self) -> bool:
        """Though it may be no prose: single words, or the entity that a sentence's label is about."""
        other_roles = (BOOKKEEPING_NAME, GROUP_NAME, LABEL_NAME, NOTE_NAME, SOURCE_NAME)
        codes = [cell for cell in self.distinct if any(map(str.isdigit, cell)) and " " not in cell]
        return len(codes) < len(self.distinct) / 2 and not self.is_link and not any(map(self.named, other_roles))

    def checks(self, other: "ColumnProfile") -> bool:
        """Whether it has the other's labels for a few of its rows, as a crowd export's control answers do."""
        pairs = [(own, others) for own, others in zip(self.by_row, other.by_row, strict=True) if own]
        same = sum(own == others for own, others in pairs)
        return len(pairs) <= len(other.cells) / 2 and same > len(pairs) / 2

    def shares_classes_with(self, other: "ColumnProfile") -> bool:
        """Numbers, and yes and no, are the answers to many questions. Words are seldom so."""
        if self is other or any(column.is_flag or column.is_numeric for column in (self, other)):
            return False
        return len(self.distinct & other.distinct) > max(1, min(len(self.distinct), len(other.distinct)) / 2)

    def spells_out(self, numbers: "ColumnProfile") -> bool:
        """Whether it has one name for each number of that column, as `label_text` has for `label`."""
        if self.is_numeric or not numbers.is_numeric:
            return False
        pairs = set(zip(self.cells, numbers.cells, strict=False))
        return len(pairs) == len(self.distinct) == len(numbers.distinct)


def sample_columns(table: Table) -> list[ColumnProfile]:
    """Each of the table's columns, by its first rows."""
    rows = list(islice(table.rows, SAMPLE_ROWS))
    columns = [ColumnProfile(name, [row.cells[at] for row in rows]) for at, name in enumerate(table.header)]
    items = max((len(column.distinct) for column in columns if column.is_russian), default=len(rows))
    for column in columns:
        column.items = min(column.items, items)
    return columns
