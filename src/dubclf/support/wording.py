"""The English of every `Message`, under its id. Records hold the ids, so a released id is never renamed or removed."""

WORDING = {
    # A name, or a sentence that dubclf 0.1 or 0.2 stored in English.
    "verbatim": "{text}",
    # Why a row of a file was not read or not used.
    "above_header": "above the header",
    "code_fence": "a code fence",
    "conflict": "its text has another label elsewhere (on_conflict: {rule})",
    "cut_short": "the last row is cut short",
    "dropped": "dropped by a correction",
    "no_label": "no label",
    "no_text": "no text",
    "not_a_flag": "{column} is {value!r}, and not 0 or 1",
    "not_an_object": "it is not one JSON object",
    "other_separator": "its separator is not the header's",
    "other_width": "it has {fields} field(s) where the header has {expected}",
    "rare_class": "its class has fewer than {rows} rows",
    "repeat": "a repeat of an earlier row",
    "not_wanted": "left out by `data.where`",
    "repeated_header": "the header again",
    "stray_quote": "a quote is out of place",
    "swallowed_rows": "a quote opens here and takes in lines that look like rows",
    "test_row": "a test row, or the twin of one",
    "unclosed_quote": "a quote opens here and never closes",
    # Warnings about a file.
    "broken_rows": "{path} has broken rows, which were left out: line {lines}.",
    "column_emptied": "{place} stops being filled at line {first}, and is empty up to line {last}.",
    "column_renamed": (
        "{place} stops being filled at line {first}, up to line {last}. Those rows have {columns} instead: was it "
        "renamed?"
    ),
    "header_lacks": "{path}, line {line}: this header lacks {missing}. It has: {columns}.",
    "labels_without_text": "{path}: rows that have a label and no text were left out: line {lines}.",
    "late_header": "{path}: the header is on line {line}, and the rows above it were left out.",
    "late_keys": "{path}: keys that first occur after line {line} were not read: {keys}.",
    "last_row_cut": "{path}, line {line}: the last row is cut short, or its quote never closes. It was left out.",
    "last_row_may_be_cut": (
        "{path}, line {line}: the last row has no line end, and its last value {value!r} is new. It was kept, but may"
        " be cut short."
    ),
    "several_sheets": "{path}: {sheets} sheets have these columns, and only {sheet!r} was read.",
    "sheet_left_out": "{path}: the sheet {sheet!r} was not read, as it has no column {missing}.",
    "shuffled_items": (
        "{one!r} and {other!r} get each other's classes, as the items of that list do not always come in one order. "
        "Export the file with a column or a key for each question."
    ),
    "flags_missing": (
        "{column!r} is empty in some labelled rows ({rows:,}), and is read as no there. If it was not asked about "
        "then, label those rows again, or leave them out."
    ),
    "short_rows": (
        "{path}: rows with fewer fields than the header were kept, as lacking only its last, unused columns: line "
        "{lines}."
    ),
    "verdicts_on_unknown_columns": (
        "{path} has verdicts on columns that the labels file lacks, and they are not used: {columns}."
    ),
    "worn_texts": (
        "A spreadsheet seems to have changed these texts in {path}: {texts}. Their originals are on line {lines} of "
        "the labels file. Put those back, or take the table from data/checked/backups."
    ),
    "added_elsewhere": (
        "Texts that you added to another data set do not train ({texts:,}). In `dubclf review --recorded`, give them "
        "`add` to use them with this file too, or `undo`."
    ),
    "hand_work_missing": (
        "Hand work is missing from `data/checked` (corrections: {corrections:,}; test rows: {test_rows:,}). If this "
        "is a clone, copy that folder here, as git does not carry it. If a table was deleted, take it from "
        "`data/checked/backups`. If the work is gone for good, run `dubclf correct --forget-missing`."
    ),
    # Warnings about the labels and the folds.
    "families_split": (
        "Many rewordings were dealt into another fold than their source ({rows:,}), so the folds' training leaves them "
        "out and the score is too low. To deal the folds anew, delete {path} and run again."
    ),
    "folds_drifted": (
        "The folds have drifted out of balance: {fewest:,} to {most:,} rows. To deal them anew, delete {path} and run"
        " again. Scores from before that are not comparable."
    ),
    "heavy_family": (
        "{group} and its rewordings are {share:.0%} of the rows, so the folds are uneven and the score leans on them. "
        "Collect more varied texts."
    ),
    "heavy_group": (
        "The group {group!r} holds {share:.0%} of the rows, so the folds are uneven and the score leans on it. Set "
        "`data.group` to a finer column, or to null."
    ),
    "junk_classes": (
        "These look like a collector's slips, but were kept as classes: {classes}. To mend them, put this line under "
        "`data` in params.yaml, in place of any such line; a real class is given itself as its alias. `aliases: "
        "{aliases}`"
    ),
    "label_in_text": (
        "The text in {text!r} gives away the label in {column!r}, so the score shows only that the model can read it "
        "there. Unless your application has that text before it has the label, take it out of `data.text`."
    ),
    "many_conflicts": (
        "Many texts have several labels (conflicts: {conflicts:,}), so no model can get them all right. The summary "
        "lists them with the data. If the later label is the right one, set `on_conflict: last` under `data`."
    ),
    "may_be_multi_label": (
        "If all the labels of such a text are right, the column is multi-label: set `on_conflict: join` and "
        "`multi_label: {setting}` under `data`."
    ),
    "many_twins": (
        "Up to {share:.0%} of a fold's training rows are twins or rewordings of held-out rows and are left out, so "
        "the score is for texts unlike any that the model has seen. `data.twin_similarity: 1` finds fewer twins."
    ),
    "new_columns": (
        "{path} has new columns, which are not used: {columns}. To train on one as a label, add it to `data.labels`."
    ),
    "rewordings_off": (
        "Many rows reword a text of another fold ({rows:,}), so the CV score is too high. Add `rewordings: true` under "
        "`data`, delete {path} to deal the folds anew, and run again."
    ),
    "second_text": (
        "Many texts have several labels (conflicts: {conflicts:,}), and {column!r} tells their rows apart. If the "
        "label is about that too, `text: {text}` under `data` ends them."
    ),
    "seems_multi_label": "{column!r} seems to hold several labels a row. If it does, add {setting} under `data`.",
    "unused_aliases": "`data.aliases` names classes that {column!r} does not have: {classes}.",
    # Classes that have changed.
    "classes_renamed": (
        "Nearly all rows of a class have come back under another name: {renames}. If the collector has renamed or "
        "merged it, put this line under `data` in params.yaml, in place of any such line. Until then, verdicts and "
        "test rows under the old name are not used. `aliases: {aliases}`"
    ),
    "fixed_class_gone": (
        "In {column!r}, corrections give classes that the file no longer has: {classes}. Those labels are left empty."
        " If such a class was renamed, put both names under `data.aliases`. Otherwise give its rows new verdicts."
    ),
    "split_ignored": (
        "In {column!r}, «{parent}» was split, but the collector goes on using it: since then it has given «{parent}» "
        "{rows:,} more rows, and «{child}» none. Put «{child}» in its prompt, and check those rows with `dubclf "
        "review --class {argument}`."
    ),
    "test_class_gone": "In {column!r}, test rows whose class is gone are left out ({rows:,}): {classes}.",
    "test_class_split": (
        "In {column!r}, «{parent}» was split, so its test rows ({rows:,}) accept «{child}» too, until you label them "
        "again with `dubclf review --class {argument}`."
    ),
    # Notes of a fit.
    "batch_split": (
        "Out of memory, so each batch of {batch} now runs in pieces of {piece}, with the same loss and gradients."
    ),
    "checkpointing": "Still out of memory, so gradient checkpointing is now on. It is slower and learns the same.",
    # Why CUDA graphs are not used.
    "graphs_cannot_split": "a whole batch does not fit in the card's memory",
    "graphs_crashed": "their trial crashed, with the exit status {status}",
    "graphs_crashed_saying": "their trial crashed, with the exit status {status}: {error}",
    "graphs_disagreed": "in their trial they did not learn what the plain step did",
    "graphs_failed": "they failed on this card ({error})",
    "graphs_gave_nan": "the loss or the scores became NaN or infinite under them",
    "graphs_hung": "their trial did not end within {seconds} seconds",
    "graphs_lacked_memory": "the card had too little free memory for them",
    "graphs_were_no_faster": "in their trial they were no faster",
    # Models, and why one is held back.
    "alarm_stands": "The new one has learned from batch {number}, which is a bad one.",
    "file_shrank": (
        "The labels file has {rows:,} labelled rows, and had {rows_before:,} for the model in use. If it is only half"
        " copied, copy it again."
    ),
    "file_shrank_by_steps": (
        "The labels file has {rows:,} labelled rows, and had {rows_before:,} for an earlier model. If those were not "
        "cut on purpose, put them back."
    ),
    "lacks_columns": "The new one does not answer {columns}, which your application may ask for.",
    "other_texts": (
        "The new one takes the texts ({now}) and the one in use ({before}), so your application's calls would fail."
    ),
    "put_in_place": "A checkout or a run that did not finish has left that one there.",
    "rolled_back": "You rolled back to an earlier one.",
    "stack": "{members} (combined)",
    "tuned": "{members} (tuned)",
    "worse_on_shared_rows": (
        "On the {rows:,} rows that they share it scores {loss:.3f} ± {margin:.3f} below the model in use."
    ),
    "worse_on_test_rows": "On {rows:,} test rows it scores {loss:.3f} ± {margin:.3f} below the model in use.",
    "worse_than_the_mark": (
        "Small losses have added up: on {rows:,} shared rows it scores {loss:.3f} ± {margin:.3f} below the best "
        "earlier model."
    ),
}
