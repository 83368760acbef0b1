// The list of broadcasts.

import { linkTo } from "./address.js";
import { toText } from "./names.js";

const MAX_KNOWN = 10_000;
const MAX_SHOWN = 200;
const FILTER_FROM = 9;
const REDRAW_DELAY = 50;

const collator = new Intl.Collator(undefined, { numeric: true });

export class List {
  #list = document.getElementById("broadcasts");
  #filter = document.getElementById("filter");
  #empty = document.getElementById("empty");
  #summary = document.getElementById("summary");
  #entries = new Map(); // by link
  #overflowed = false;
  #open = false;
  #chosen;
  #timer;

  constructor() {
    this.#filter.addEventListener("input", () => this.#draw());
  }

  /** reset empties the list. open says whether the relay is filling it. */
  reset(open) {
    this.#entries.clear();
    [this.#open, this.#overflowed] = [open, false];
    this.#drawSoon();
  }

  add(namespace) {
    const link = linkTo(namespace);
    if (this.#entries.size === MAX_KNOWN) this.#overflowed = true;
    else if (namespace.length > 0 && !this.#entries.has(link)) this.#entries.set(link, { link, text: toText(namespace) });
    this.#drawSoon();
  }

  remove(namespace) {
    this.#entries.delete(linkTo(namespace));
    this.#drawSoon();
  }

  choose(namespace) {
    this.#chosen = namespace && linkTo(namespace);
    this.#draw();
  }

  #drawSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#draw();
    }, REDRAW_DELAY);
  }

  #draw() {
    const wanted = this.#filter.value.toLowerCase();
    const matches = [...this.#entries.values()].filter(({ text }) => text.toLowerCase().includes(wanted));
    const shown = matches.sort((a, b) => collator.compare(a.text, b.text)).slice(0, MAX_SHOWN);

    // Items that stay are not moved, so that they keep the keyboard's focus.
    const items = new Set(shown.map((entry) => (entry.item ??= newItem(entry))));
    for (const item of [...this.#list.children]) if (!items.has(item)) item.remove();
    shown.forEach(({ item, link }, i) => {
      if (this.#list.children[i] !== item) this.#list.insertBefore(item, this.#list.children[i] ?? null);
      item.firstChild.ariaCurrent = link === this.#chosen ? "true" : null;
    });

    const known = this.#entries.size;
    this.#filter.hidden = known < FILTER_FROM && !wanted;
    this.#empty.hidden = !this.#open || known > 0;
    if (!this.#open) this.#summary.textContent = "Not connected";
    else if (shown.length < known) this.#summary.textContent = `${shown.length} of ${this.#overflowed ? "over " : ""}${known}`;
    else this.#summary.textContent = known || "";
  }
}

function newItem({ link, text }) {
  const anchor = Object.assign(document.createElement("a"), { href: link, title: text });
  anchor.append(Object.assign(document.createElement("span"), { textContent: text }));
  const item = document.createElement("li");
  item.append(anchor);
  return item;
}
