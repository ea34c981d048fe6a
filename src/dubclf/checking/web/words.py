"""All that the review page says. The script fills in each `{}`."""

from dubclf.support.language import translated


def page_words() -> dict[str, str]:
    """In the current language, under the names by which the page asks for them."""
    return {
        "title": translated("Checking labels"),
        "own": translated("Own example"),
        "pairs": translated("Confused pairs"),
        "classes": translated("One class"),
        "finish": translated("Finish"),
        "progress": translated("{} of {}"),
        "line": translated("line {}"),
        "testRow": translated("test row"),
        "given": translated("Current label:"),
        "none": translated("none of these"),
        "search": translated("Type to search all {} classes, or to start a new one"),
        "newClass": translated("Start a new class: {}"),
        "confirmClass": translated("Press Enter to start the class {}"),
        "similar": translated("Similar labelled rows"),
        "accept": translated("Accept"),
        "keep": translated("Keep"),
        "drop": translated("Drop"),
        "dropRow": translated("Drop row"),
        "skip": translated("Skip"),
        "undo": translated("Undo"),
        "space": translated("Space"),
        "ownHint": translated("Type a text of your own, and press Enter to label it"),
        "wereWrong": translated("Really wrong: {} of the last {}"),
        "mayStop": translated("Few errors are left here, so you can stop."),
        "saved": translated("Saved: {}"),
        "kept": translated("label kept"),
        "dropped": translated("label dropped"),
        "rowDropped": translated("row dropped"),
        "undone": translated("Undone."),
        "working": translated("One moment…"),
        "notSaved": translated("Not saved."),
        "pressAgain": translated("Press the key again to overrule that, or → to leave it."),
        "noAnswer": translated("dubclf does not answer. If it has stopped, run `dubclf review --web` again."),
        "queueDone": translated("This queue is done."),
        "skipped": translated("Go through the skipped ones ({})"),
        "finished": translated("All is saved, and you can close this tab."),
        "recorded": translated("Verdicts recorded: {}."),
        "nextCommand": translated("To train on them, press Finish and run:"),
        "runNext": translated("To train on them, run:"),
    }
