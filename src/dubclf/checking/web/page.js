// The review page. Users' text reaches the document only as text nodes, and a row is left only once it is saved.

const RECENT = 20;
// With no more wrong labels than this among the recent suspects, reviewing has stopped paying.
const FEW_WRONG = 4;
const MOST_MATCHES = 6;
const MOST_CHOICES = 18;
const LONG_TEXT = 180;
const PATIENCE_MS = 400;
// The alarm is worked out anew once the keys have rested this long.
const ALARM_DELAY_MS = 700;
const SCROLL_KEYS = { ArrowDown: 40, ArrowUp: -40, PageDown: 90, PageUp: -90 };
const LIST_KEYS = ["ArrowUp", "ArrowDown", "Home", "End", "Enter", " ", "Tab"];
// The same keys in the two layouts, so that a class is found whichever is on.
const LATIN_KEYS = "qwertyuiop[]asdfghjkl;'zxcvbnm,.`";
const RUSSIAN_KEYS = "йцукенгшщзхъфывапролджэячсмитьбюё";

const state = {
  start: null,
  view: null,
  // While the person labels a text of their own: its halves, or null as they type, and the column that is next.
  own: null,
  // In a multi-label column, the classes that are ticked. Null until there is an answer to accept.
  ticked: null,
  // Classes that the person has started, which the next verdict may name.
  newClasses: [],
  highlighted: 0,
  // After a click on the empty search, so that a mouse can reach every class.
  listsAll: false,
  // This tab's steps, the latest last: a saved change, the place of a skipped row, or a stage of an own example.
  steps: [],
  // For a batch's queue: what the server last said of its alarm, and the verdict on all of it that awaits a second press.
  alarm: null,
  alarmTimer: null,
  batchVerdict: null,
  isBusy: false,
  isFinished: false,
};

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function word(name, ...values) {
  return state.start.words[name].replaceAll("{}", () => values.shift());
}

// Asking the server

async function ask(route, body = {}) {
  let response;
  try {
    response = await fetch(route, { method: "POST", body: JSON.stringify(body) });
  } catch (error) {
    throw state.start ? new Error(word("noAnswer")) : error;
  }
  const reply = await response.json();
  if (!response.ok) {
    // A server that was started again has another key.
    const reason = response.status === 403 && state.start ? word("noAnswer") : reply.error;
    throw Object.assign(new Error(reason), { isRefusal: response.status === 409 });
  }
  return reply;
}

// Runs one request at a time. A key that comes meanwhile is dropped, as it was not about the row that comes next.
async function attempt(work, { saves = false } = {}) {
  if (state.isBusy || state.isFinished) return;
  state.isBusy = true;
  document.body.ariaBusy = "true";
  byId("status").textContent = "";
  const timer = setTimeout(() => (byId("status").textContent = word("working")), PATIENCE_MS);
  try {
    const said = await work();
    byId("status").textContent = said ?? "";
    byId("failure").hidden = true;
  } catch (error) {
    byId("status").textContent = "";
    const reason = error.message.replaceAll("`", "");
    byId("failure").textContent = saves ? `${word("notSaved")} ${reason}` : reason;
    byId("failure").hidden = false;
    drawMenu();
  } finally {
    clearTimeout(timer);
    state.isBusy = false;
    document.body.ariaBusy = "false";
  }
}

// What is on the page now

function card() {
  if (!state.own) return state.view.card;
  if (!state.own.text) return null;
  const column = state.view.columns[state.own.column].name;
  return { text: state.own.text, column, given: null, suggested: null, likely: [] };
}

const column = () => state.view.columns.find((one) => one.name === card().column);
const place = () => ({ queue: state.view.queue, index: state.view.card.index });
const spell = (classes) => (classes.length ? classes.join(", ") : word("none"));

// Digits pick the first nine. With no guess to go by they are in the order of their names, which gives nothing away.
function choices() {
  const { likely, given } = card();
  const shares = new Map(likely);
  const first = likely.length ? [...shares.keys()] : column().classes.slice(0, MOST_CHOICES);
  const names = new Set([...first, ...column().new_classes, ...(given ?? []), ...(state.ticked ?? [])]);
  return [...names].map((name) => ({ name, share: shares.get(name) }));
}

// What Enter records, or null.
const answer = () => (column().is_multi_label ? state.ticked : card().suggested);

function take(view) {
  if (view.queue !== state.view?.queue) state.alarm = null;
  state.view = view;
  state.batchVerdict = null;
  // So that a reload finds the queue.
  if (!state.own) history.replaceState(null, "", `#${view.queue}`);
  state.newClasses = [];
  const shown = card();
  state.ticked = shown && column().is_multi_label ? shown.suggested ?? shown.given : null;
  closeSearch();
  draw();
  drawSimilar();
  clearTimeout(state.alarmTimer);
  if (isInBatch()) state.alarmTimer = setTimeout(askOfAlarm, state.alarm ? ALARM_DELAY_MS : 0);
}

const isInBatch = () => !state.own && !state.isFinished && state.view.menu[state.view.queue].kind === "batch";

async function askOfAlarm() {
  const view = state.view;
  const alarm = await ask("alarm", { queue: view.queue }).catch(() => null);
  // A late answer is better than none, but must not replace a later one.
  if (view !== state.view && (state.alarm || view.queue !== state.view.queue)) return;
  state.alarm = alarm;
  drawAlarm();
}

// What a person can do

function show(queue, index) {
  return attempt(async () => {
    const view = await ask("show", { queue, index });
    state.own = null;
    take(view);
  });
}

function judge(verdict, classes = []) {
  const shown = card();
  const label = { classes, new_classes: state.newClasses };
  const outcome = { fix: spell(classes), keep: word("kept"), drop: word("dropped"), drop_row: word("rowDropped") }[verdict];
  return attempt(
    async () => {
      const view = state.own
        ? await ask("add", { text: shown.text, column: shown.column, ...label })
        : await ask("judge", { ...place(), stamp: shown.stamp, verdict, ...label });
      if (view.stale) {
        // The card is now up to date, and keeps what the person has ticked or started.
        state.view = view;
        throw new Error(`${view.stale} ${word("pressAgain")}`);
      }
      if (view.change !== null) state.steps.push({ change: view.change, own: state.own });
      if (state.own) state.own = afterOwnColumn({ ...state.own, isSaved: true });
      take(view);
      return [word("saved", outcome), ...view.warnings].join(" · ");
    },
    { saves: true },
  );
}

function judgeBatch(verdict) {
  if (state.batchVerdict !== verdict) {
    state.batchVerdict = verdict;
    return drawAlarm();
  }
  return attempt(
    async () => {
      const view = await ask("batch", { queue: state.view.queue, verdict });
      state.alarm = null;
      take(view);
      return view.warnings.join(" ").replaceAll("`", "");
    },
    { saves: true },
  );
}

function afterOwnColumn(own) {
  const next = own.column + 1;
  if (next < state.view.columns.length) return { ...own, column: next };
  byId("example").reset();
  return { text: null, column: 0 };
}

function pick(name) {
  if (!column().is_multi_label) return judge("fix", [name]);
  const others = (state.ticked ?? []).filter((ticked) => ticked !== name);
  state.ticked = state.ticked?.includes(name) ? others : [...others, name];
  closeSearch();
  draw();
}

function tickNone() {
  state.ticked = [];
  draw();
}

function skip() {
  if (state.own) {
    const own = state.own;
    state.steps.push({ own });
    state.own = afterOwnColumn(own);
    byId("status").textContent = state.own.text || own.isSaved ? "" : word("allSkipped");
    return take(state.view);
  }
  const from = place();
  return attempt(async () => {
    const view = await ask("show", { ...from, index: from.index + 1 });
    state.steps.push({ place: from });
    take(view);
  });
}

function undo() {
  const step = state.steps.at(-1);
  if (!step || state.isBusy) return;
  if (!step.place && step.change === undefined) {
    state.own = state.steps.pop().own;
    step.typed?.forEach((half, position) => (byId("example").elements[position].value = half));
    byId("status").textContent = "";
    return take(state.view);
  }
  return attempt(async () => {
    const asking = step.place ? ask("show", step.place) : ask("undo", { change: step.change });
    const view = await asking.catch((error) => {
      // A step that can no longer be undone must not bar the way to those before it.
      if (error.isRefusal) state.steps.pop();
      throw error;
    });
    state.steps.pop();
    state.own = step.own ?? null;
    take(view);
    return step.place ? "" : [word("undone"), ...view.warnings].join(" ");
  });
}

// When the person comes back from another tab. Whether or not they read this, the server takes no key on a stale card.
async function tellIfStale() {
  const shown = state.own || state.isFinished ? null : state.view.card;
  if (!shown) return;
  const { stale } = await ask("check", { ...place(), stamp: shown.stamp }).catch(() => ({}));
  if (stale && shown === card()) Object.assign(byId("failure"), { textContent: stale, hidden: false });
}

function startOwnExample() {
  if (state.isBusy) return;
  state.own = { text: null, column: 0 };
  take(state.view);
}

function submitOwnText() {
  const fields = [...byId("example").elements];
  const empty = fields.find((field) => !field.value.trim());
  if (empty) return empty.focus();
  // A field that is hidden keeps the focus for a frame, and would swallow the next key.
  document.activeElement.blur();
  const text = fields.map((field) => field.value.trim());
  state.steps.push({ own: state.own, typed: text });
  state.own = { text, column: 0 };
  take(state.view);
}

function finish() {
  return attempt(async () => {
    await ask("finish");
    state.isFinished = true;
    draw();
  });
}

// Finding a class by typing

const folded = (text) => text.toLowerCase().replaceAll("ё", "е");

function inOtherLayout(text) {
  const swap = (key) => RUSSIAN_KEYS[LATIN_KEYS.indexOf(key)] ?? LATIN_KEYS[RUSSIAN_KEYS.indexOf(key)] ?? key;
  return [...text.toLowerCase()].map(swap).join("");
}

// The known classes that fit what is typed, the best first, and then the offer to start a new one.
function matches() {
  const typed = byId("search").value.trim();
  if (!typed && !state.listsAll) return [];
  const known = [...column().classes, ...state.newClasses];
  if (!typed) return known.map((name) => ({ name, isNew: false }));
  const fitting = (part) => {
    const position = (name) => folded(name).indexOf(folded(part));
    const found = known.filter((name) => position(name) >= 0);
    return found.sort((a, b) => position(a) - position(b) || a.length - b.length);
  };
  const names = [...new Set([...fitting(typed), ...fitting(inOtherLayout(typed))])];
  const offers = names.slice(0, MOST_MATCHES).map((name) => ({ name, isNew: false }));
  if (names.length > MOST_MATCHES) offers.at(-1).notShown = names.length - MOST_MATCHES;
  const isKnown = known.some((name) => folded(name) === folded(typed));
  return isKnown ? offers : [...offers, { name: typed, isNew: true }];
}

function takeMatch(match) {
  if (match.isNew) state.newClasses.push(match.name);
  pick(match.name);
}

function onSearchInput() {
  // A new class is never highlighted by itself, so a typo takes a second Enter.
  state.highlighted = matches()[0]?.isNew ? -1 : 0;
  drawMatches();
}

function onSearchKey(event) {
  const offers = matches();
  // A key that is held down would confirm a mistyped class.
  if (event.key === "Enter" && event.repeat) return event.preventDefault();
  if (event.key === "Escape" || (event.key === "Enter" && !offers.length)) {
    closeSearch();
  } else if (event.key === "Enter" && state.highlighted >= 0) {
    takeMatch(offers[state.highlighted]);
  } else if (event.key === "Enter" || event.key === "ArrowDown") {
    state.highlighted = Math.min(state.highlighted + 1, offers.length - 1);
  } else if (event.key === "ArrowUp") {
    state.highlighted = Math.max(state.highlighted - 1, 0);
  } else {
    return;
  }
  event.preventDefault();
  drawMatches();
}

function listAllClasses() {
  state.listsAll = true;
  state.highlighted = 0;
  drawMatches();
}

function closeSearch() {
  state.listsAll = false;
  byId("search").value = "";
  byId("search").blur();
  drawMatches();
}

// Drawing

function draw() {
  const shown = state.isFinished ? null : card();
  const isTyping = Boolean(state.own && !shown && !state.isFinished);
  byId("card").hidden = byId("labelling").hidden = !shown;
  byId("example").hidden = !isTyping;
  byId("end").hidden = Boolean(shown) || isTyping;
  document.querySelector("header").hidden = byId("actions").hidden = state.isFinished;
  if (!shown) byId("similar").hidden = true;
  drawMenu();
  drawProgress();
  drawAlarm();
  drawActions(shown, isTyping);
  if (shown) drawCard(shown);
  else if (isTyping) byId("example").elements[0].focus();
  else drawEnd();
}

function drawMenu() {
  const current = state.own ? -1 : state.view.queue;
  const entries = state.view.menu.map((entry, position) => ({ ...entry, position }));
  const tab = ({ title, left, position, kind }) => {
    const className = position === current ? "tab current" : "tab";
    const button = element("button", { className, onclick: () => show(position, 0) }, title, element("b", {}, left));
    button.dataset.kind = kind;
    return button;
  };
  byId("tabs").replaceChildren(...entries.filter(({ kind }) => kind !== "pair" && kind !== "class").map(tab));
  byId("own").classList.toggle("current", Boolean(state.own));
  for (const [id, kind] of [["pairs", "pair"], ["classes", "class"]]) {
    const listed = entries.filter((entry) => entry.kind === kind);
    const options = listed.map(({ title, left, position }) => new Option(`${title} (${left})`, position));
    const isCurrent = listed.some(({ position }) => position === current);
    const select = byId(id);
    select.replaceChildren(element("option", { value: "", disabled: true }, word(id)), ...options);
    select.value = isCurrent ? current : "";
    select.classList.toggle("current", isCurrent);
    select.hidden = !listed.length;
  }
}

function drawProgress() {
  const { menu, queue, done, were_wrong: wereWrong } = state.view;
  const total = done + menu[queue].left;
  byId("progress").hidden = Boolean(state.own) || state.isFinished;
  Object.assign(byId("bar"), { max: total || 1, value: done });
  byId("count").textContent = word("progress", done, total);

  byId("recent").hidden = byId("progress").hidden || menu[queue].kind !== "suspects";
  const dot = (_, at) => element("i", { className: { true: "wrong", false: "right" }[wereWrong[at]] ?? "" });
  byId("dots").replaceChildren(...Array.from({ length: RECENT }, dot));
  const wrong = wereWrong.filter(Boolean).length;
  const advice = wereWrong.length === RECENT && wrong <= FEW_WRONG ? `. ${word("mayStop")}` : "";
  byId("recent-words").textContent = wereWrong.length ? word("wereWrong", wrong, wereWrong.length) + advice : "";
}

function drawAlarm() {
  byId("alarm").hidden = !isInBatch();
  byId("alarm").classList.toggle("stands", Boolean(state.alarm?.stands));
  byId("alarm-words").textContent = state.alarm?.words ?? word("working");
  for (const verdict of ["drop", "keep"]) {
    byId(`${verdict}-batch`).textContent = word(state.batchVerdict === verdict ? "confirm" : `${verdict}Batch`);
    byId(`${verdict}-batch`).hidden = !state.alarm?.stands;
  }
}

function drawCard(shown) {
  const facts = [shown.column, shown.line && word("line", shown.line), shown.is_for_test && word("testRow")];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  const halves = shown.text.map((half) => element("p", {}, half));
  if (halves.length > 1) halves.forEach((half, position) => (half.dataset.name = state.start.text_columns[position]));
  byId("text").replaceChildren(...halves);
  byId("text").classList.toggle("long", shown.text.join("").length > LONG_TEXT);
  byId("search").placeholder = word("search", column().classes.length);
  byId("given-line").hidden = !shown.given;
  byId("given").textContent = shown.given ? spell(shown.given) : "";

  const descriptions = new Map(Object.entries(column().descriptions));
  const buttons = choices().map(({ name, share }, position) => {
    const button = choiceButton(position < 9 ? position + 1 : "", name, () => pick(name));
    button.ariaPressed = Boolean(answer()?.includes(name));
    button.classList.toggle("given", Boolean(shown.given?.includes(name)));
    if (share !== undefined) {
      const percent = `${Math.round(100 * share)}%`;
      button.append(element("small", {}, percent));
      button.style.setProperty("--share", percent);
    }
    if (descriptions.get(name)) button.append(element("i", {}, descriptions.get(name)));
    return button;
  });
  if (column().is_multi_label) {
    const none = choiceButton(0, word("none"), tickNone);
    none.ariaPressed = state.ticked?.length === 0;
    buttons.push(none);
  }
  byId("choices").classList.toggle("several", column().is_multi_label);
  byId("choices").replaceChildren(...buttons);
}

function choiceButton(digit, title, onclick) {
  const button = element("button", { className: "choice", onclick }, element("kbd", {}, digit), element("span", {}, title));
  button.dataset.digit = digit;
  return button;
}

function drawMatches() {
  const offers = matches();
  const buttons = offers.map((match, position) => {
    const properties = { role: "option", ariaSelected: position === state.highlighted, onclick: () => takeMatch(match) };
    const offer = word(position === state.highlighted ? "confirmClass" : "newClass", match.name);
    return element("button", properties, match.isNew ? offer : match.name);
  });
  byId("matches").replaceChildren(...buttons);
  const last = offers.findIndex((match) => match.notShown);
  buttons[last]?.after(element("p", {}, word("moreMatches", offers[last].notShown)));
  byId("matches").hidden = !offers.length;
  buttons[Math.max(state.highlighted, 0)]?.scrollIntoView({ block: "nearest" });
}

async function drawSimilar() {
  const shown = state.own ? null : state.view.card;
  byId("similar").hidden = true;
  if (!shown || shown.is_for_test) return;
  // They are only a help, and a server that has stopped is told of at the next key.
  const { rows } = await ask("similar", place()).catch(() => ({ rows: [] }));
  if (shown !== card() || state.isFinished) return;
  const items = rows.map(([label, text]) => element("li", {}, element("b", {}, label), text));
  byId("similar-rows").replaceChildren(...items);
  byId("similar").hidden = !rows.length;
}

function drawActions(shown, isTyping) {
  byId("accept").disabled = !(isTyping || (shown && answer()));
  byId("keep").disabled = !shown?.given;
  // A row of a blind sample, of another file or of the person's own has nothing to drop.
  const isOwnRow = state.own || state.view.menu[state.view.queue].kind === "input";
  const canDrop = Boolean(shown && !isOwnRow && (shown.given || !shown.is_for_test));
  byId("drop").disabled = byId("drop-row").disabled = !canDrop;
  byId("drop-row").hidden = state.start.label_column_count < 2;
  byId("skip").disabled = !shown;
  byId("undo").disabled = !state.steps.length;
}

function drawEnd() {
  const { menu, queue, recorded } = state.view;
  const skipped = state.isFinished ? 0 : menu[queue].left;
  const [before, after] = state.view.has_only_test_rows ? ["nextToScore", "runToScore"] : ["nextCommand", "runNext"];
  const invitation = word(state.isFinished ? after : before);
  byId("end-title").textContent = word(state.isFinished ? "finished" : "queueDone");
  byId("end-words").textContent = recorded ? `${word("recorded", recorded)} ${invitation}` : "";
  byId("command").textContent = state.start.next_command;
  byId("command").hidden = !recorded;
  byId("skipped").textContent = word("skipped", skipped);
  byId("skipped").hidden = !skipped;
}

// Keys

// No letter is a command, so letters are free for finding a class, and every key is the same in every layout.
function buttonFor(event) {
  if (event.ctrlKey || event.metaKey) return event.code === "KeyZ" ? byId("undo") : null;
  const digit = /^\d$/.test(event.key) && document.querySelector(`#labelling:not([hidden]) [data-digit="${event.key}"]`);
  const id = {
    Enter: "accept",
    " ": "keep",
    Delete: event.shiftKey ? "drop-row" : "drop",
    ArrowRight: "skip",
    ArrowLeft: "undo",
  }[event.key];
  return digit || byId(id);
}

// An empty field has no use for the keys that undo.
function isCommandInField(event) {
  if (event.key === "Enter") return !event.shiftKey;
  return !event.target.value && buttonFor(event) === byId("undo");
}

function onKey(event) {
  const { target } = event;
  if (!state.view || state.isFinished || event.altKey || event.isComposing) return;
  if (target === byId("search")) return onSearchKey(event);
  if (target.matches("textarea") && !isCommandInField(event)) return;
  if (target.matches("select")) {
    if (LIST_KEYS.includes(event.key)) return;
    // A list that was closed with Esc keeps the focus, and would take any other key for a choice.
    target.blur();
  }
  // A button that was reached with Tab takes its own Enter and Space.
  if (target.matches("button") && ["Enter", " "].includes(event.key)) return;

  const button = buttonFor(event);
  if (button) {
    event.preventDefault();
    if (!event.repeat) button.click();
  } else if (event.key in SCROLL_KEYS && card()) {
    event.preventDefault();
    for (const half of byId("text").children) half.scrollBy(0, SCROLL_KEYS[event.key]);
  } else if (event.key.length === 1 && !event.ctrlKey && !event.metaKey && card()) {
    // The slash only opens the search, for a class that begins with a digit.
    if (event.key === "/" || event.code === "Slash") event.preventDefault();
    byId("search").focus();
  }
}

function listen() {
  const actions = {
    accept: () => (card() ? judge("fix", answer()) : submitOwnText()),
    keep: () => judge("keep"),
    drop: () => judge("drop"),
    "drop-row": () => judge("drop_row"),
    skip,
    undo,
    finish,
    own: startOwnExample,
    "drop-batch": () => judgeBatch("drop"),
    "keep-batch": () => judgeBatch("keep"),
    skipped: () => show(state.view.queue, 0),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
  for (const select of document.querySelectorAll("select")) {
    select.ariaLabel = word(select.id);
    select.onchange = () => {
      select.blur();
      show(Number(select.value), 0);
    };
  }
  byId("search").oninput = () => (byId("search").value ? onSearchInput() : closeSearch());
  byId("search").onclick = listAllClasses;
  // Otherwise the next Enter would press the same button again.
  document.addEventListener("click", (event) => event.target.closest("button")?.blur());
  // A double click's second half would judge a row that nobody has seen.
  document.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  document.addEventListener("keydown", onKey);
  window.addEventListener("focus", tellIfStale);
}

async function main() {
  state.start = await ask("start");
  document.documentElement.lang = state.start.language;
  document.title = `${word("title")} · dubclf`;
  for (const node of document.querySelectorAll("[data-word]")) node.textContent = word(node.dataset.word);
  const names = state.start.text_columns;
  const field = (name) => element("textarea", { placeholder: names.length > 1 ? name : word("ownHint"), ariaLabel: name });
  byId("example").append(...names.map(field));
  listen();
  const queue = Number(location.hash.slice(1) || NaN);
  take(state.start.view.menu[queue] ? await ask("show", { queue, index: 0 }) : state.start.view);
}

main().catch((error) => Object.assign(byId("failure"), { textContent: error.message, hidden: false }));
