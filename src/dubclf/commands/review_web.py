"""`dubclf review --web`: the review page, until the person presses Finish there or Ctrl-C here."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from dubclf.checking.focus import Focus
from dubclf.checking.menu import menu_for
from dubclf.checking.queues import open_queues
from dubclf.checking.web.review_state import ReviewState
from dubclf.checking.web.server import ReviewServer
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.store import HandWorkStore
from dubclf.dataset.inventory import read_inventory
from dubclf.dataset.settings import data_settings
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError
from dubclf.support.language import speaking, tr
from dubclf.support.params import report_language


def open_page(focus: Focus, port: int = 0) -> ReviewServer:
    """A server that is listening, and has yet to serve. The page starts on the queue that `focus` names."""
    if focus.recorded:
        raise UserError(tr("--recorded is only for a sheet. Leave --web out."))
    settings = data_settings(checked_params())
    collected = Collected(settings)
    store = HandWorkStore(settings)
    work = store.current()
    for warning in work.missing(read_inventory()).warnings():
        warn(str(warning))
    queues = open_queues(CurrentRows(collected, work), focus.column)
    menu, first_queue = menu_for(focus, queues)
    # Making that queue now tells of a fault in the options here, and not on the page.
    if not menu[first_queue].items:
        note(tr("That queue is empty, but the page has others."))
    # Unlike `dvc repro`, ours also brings an older project's stages up to date, so that they watch data/checked.
    next_command = "dubclf repro" if Path("dvc.lock").exists() else "dubclf train"
    return ReviewServer(ReviewState(store, queues, menu), first_queue, next_command, port)


def review_web(focus: Focus, port: int = 0) -> None:
    with speaking(report_language(checked_params())), open_page(focus, port) as server:
        print(server.url, flush=True)
        note(tr("The review page is at that address. Each verdict is saved at once. To stop, press Finish or Ctrl-C."))
        # A browser that runs in the terminal would not return.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        server.state.close()
        if server.state.verdict_count:
            template = "Verdicts recorded: {:,}. To train on them, run `{}`."
            if server.state.has_only_test_rows:
                template = "Labels of test rows recorded: {:,}. To score the model on them, run `{}`."
            note(tr(template, server.state.verdict_count, server.next_command), style="bold")
