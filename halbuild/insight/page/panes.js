
const DEFAULT_LISTINGS = innerWidth < 1000 ? ["source", "translate.s"] : ["source", "configure.spvasm", "translate.s"];

/** A listing with its menus. The controls stay in the page when it changes, and so keep the focus.
 *
 * The address gives a pane a `listing`, and says what that is `of`: nothing for the chosen variant,
 * a target for the chosen executable on that target, or a variant to which the pane is pinned. */
class Pane {
  constructor(index) {
    const button = (text, title, onclick) => make("button", { title, onclick }, text);
    const isPinned = () => this.wanted.of.includes("/");
    const whose = (variant, pinned) => (pinned ? variant.id : variant.target === panes.chosen.target ? "" : variant.target);
    this.index = index;
    this.menu = make("select", { ariaLabel: "Listing", onchange: () => this.change({ listing: this.menu.value }) });
    this.targets = make("select", {
      ariaLabel: "Target",
      onchange: () => this.change({ of: whose(this.variant.row.cells.get(this.targets.value), isPinned()) }),
    });
    this.pin = button("Pin", "Keep this variant here while you choose others", () => this.change({ of: isPinned() ? "" : this.variant.id }));
    this.diff = button("Diff", "Compare with the pane before", () => adjust({ diff: panes.diff === index ? "" : `${index + 1}` }));
    this.close = button("×", "Close this pane", () => adjust({ panes: panes.wanted().toSpliced(index, 1), diff: "" }));
    this.close.ariaLabel = "Close";
    this.status = make("span", { role: "status" });
    this.steps = [[-1, "↑", "Previous"], [1, "↓", "Next"]].map(([direction, text, ariaLabel]) =>
      make("button", { ariaLabel, onclick: () => this.jump(direction) }, text));
    this.body = make("div", { className: "body" });
    this.overview = make("div", { className: "overview" });
    this.element = make(
      "section", { className: "pane" },
      make("header", {}, this.menu, this.targets, make("span", {}, this.pin, index > 0 && this.diff, this.close)),
      this.body,
      make("footer", {}, this.status, this.steps),
    );
  }

  change(changes) {
    adjust({ panes: panes.wanted().with(this.index, { ...this.wanted, ...changes }) });
  }

  /** Finds what the address asks for. A listing that the variant lacks gives way to its stage's first. */
  resolve(wanted, chosen) {
    const { listing, of } = this.wanted = wanted, isPinned = of.includes("/");
    const found = isPinned ? variants.get(of) : chosen.row.cells.get(of || chosen.target);
    const variant = this.variant = found ?? chosen, entries = found ? listingsOf(found) : [];
    const stage = listing.split(/[.:]/)[0];
    this.entry = entries.find(({ id }) => id === listing) ?? entries.find((entry) => entry.stage === stage);
    this.absence = !found ? `This report has no ${isPinned ? of : `${chosen.executable} for ${of}`}.`
      : variant.skipped ? `No listing: the variant is skipped, since ${variant.skipped}.`
      : variant.failed ? `No listing: the variant failed before the end of ${stage}.` : "No listing";
    const groups = [...Map.groupBy(entries, (entry) => entry.stage)].map(([label, own]) =>
      make("optgroup", { label }, own.map((entry) => make("option", { value: entry.id }, entry.label))));
    fill(this.menu, !this.entry && make("option", { value: listing }, stage), groups).value = this.entry?.id ?? listing;
    fill(this.targets, !found && make("option", { value: "", disabled: true }, of), [...variant.row.cells.keys()].map((value) =>
      make("option", { value }, isPinned ? `${variant.executable} / ${value}` : value))).value = found?.target ?? "";
    this.targets.classList.toggle("other", found !== chosen);
    this.pin.ariaPressed = String(isPinned);
    this.diff.ariaPressed = String(panes.diff === this.index);
    this.close.disabled = panes.wanted().length === 1;
  }

  setListing(key, listing) {
    this.listing?.observer.disconnect();
    const hadFocus = this.body.contains(document.activeElement);
    Object.assign(this, { key, listing });
    fill(this.body, listing ? [listing.box, this.overview] : make("p", { className: "empty" }, this.absence));
    if (!listing) return;
    if (hadFocus) listing.box.focus();
    const rowOf = (event) => event.target.closest("[data-place]");
    listing.box.addEventListener("pointerover", (event) => panes.hover(rowOf(event)?.dataset.place));
    listing.box.addEventListener("pointerleave", () => panes.hover());
    listing.box.addEventListener("click", (event) => {
      if (!getSelection().isCollapsed) return;
      listing.cursor = rowOf(event)?.position ?? -1;
      panes.select(listing.places[listing.cursor] ?? 0, this);
    });
    listing.box.addEventListener("scroll", () => this.follow());
    const step = (direction) => {
      const place = listing.step(direction);
      return place > 0 && panes.select(place, this);
    };
    onKeys(listing.box, {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      Enter: (event) => panes.all.forEach((pane) => pane !== this && pane.jump(event.shiftKey ? -1 : 1)),
      Escape: () => panes.select(0, this),
    });
  }

  /** The two sides of a diff scroll as one. */
  follow() {
    const { side, box } = this.listing ?? {}, other = side !== undefined && panes.all[this.index + (side ? -1 : 1)]?.listing;
    if (other && box.scrollTop !== this.listing.ledTo) {
      other.box.scrollTop = box.scrollTop;
      other.ledTo = other.box.scrollTop;
    }
    if (other) this.listing.ledTo = null;
  }

  /** Marks the code of the chosen source line, or else a diff's changes, and says how much it is. */
  describe() {
    const { listing } = this, { place } = panes, isDiff = listing?.side !== undefined;
    this.stops = !listing ? [] : listing.runs((row, own) => (place ? own === place : row.changed));
    const count = sum(this.stops.map(([, length]) => length));
    let text = "";
    if (listing && place) {
      const amount = count ? `${counted(count, "line")}${this.stops.length > 1 ? ` in ${this.stops.length} places` : ""}` : "no code here";
      text = `${baseName(report.files[fileAt(place)][0])}:${lineAt(place)}${listing.isSource ? "" : ` gives ${amount}`}`;
    } else if (isDiff) {
      const changed = listing.rows.filter((row) => row.changed && row.index >= 0).length;
      text = count ? `${counted(changed, "line")} ${listing.side ? "added" : "removed"}, in ${counted(this.stops.length, "change")}` : "No difference";
    } else if (listing) {
      text = counted(listing.rows.length, "line") + (listing.places.some(Boolean) ? "" : ", with no source lines");
    }
    this.status.textContent = text;
    for (const step of this.steps) step.hidden = this.stops.length < (place ? 2 : 1);
    this.overview.className = `overview ${place ? "" : "changes"}`;
    const share = (rows) => `${(100 * rows) / listing.rows.length}%`;
    fill(this.overview, this.stops.map(([first, length]) => make("i", { style: `top: ${share(first)}; height: ${share(length)}` })));
    listing?.repaint();
  }

  jump(direction) {
    const starts = this.stops.map(([first]) => first), cursor = this.listing?.cursor;
    const next = direction > 0 ? starts.find((first) => first > cursor) ?? starts[0] : starts.findLast((first) => first < cursor) ?? starts.at(-1);
    if (next === undefined) return;
    this.listing.cursor = next;
    this.listing.box.scrollTop = next * LINE_HEIGHT - this.listing.box.clientHeight / 3;
  }

  /** Brings the marked lines into sight. A new listing without any opens at an error, or at its code. */
  reveal(isNew) {
    const { listing } = this, starts = this.stops.map(([first]) => first);
    if (starts.length) return listing.reveal(starts.find((first) => listing.inSight(first)) ?? starts[0]);
    if (!isNew || !listing) return;
    const marked = listing.isSource ? listing.places.findIndex((place) => listing.marks.has(place)) : -1;
    const first = marked >= 0 ? marked : listing.places.findIndex((place) => panes.bands.has(place));
    if (first > 0 && !listing.inSight(first + 4)) listing.box.scrollTop = (first - 3) * LINE_HEIGHT;
  }
}

/** The chosen variant's panes, and the source line that is lit in all of them. */
const panes = {
  all: [],
  chosen: null,
  diff: -1,
  place: 0,
  selector: null,
  turn: 0,
  /** Each source line that has code in some pane, with its rank among those. */
  bands: new Map(),

  wanted: () => (state.panes.length ? state.panes : DEFAULT_LISTINGS.map((listing) => ({ listing, of: "" }))),

  start() {
    byId("add").addEventListener("click", () => adjust({ panes: [...this.wanted(), this.wanted().at(-1)] }));
    byId("debug").addEventListener("click", () => adjust({ debug: state.debug ? "" : "on" }));
  },

  async show(chosen) {
    const wanted = this.wanted(), turn = ++this.turn, diff = Number(state.diff) - 1;
    Object.assign(this, { chosen, diff: diff > 0 && wanted[diff] ? diff : -1 });
    for (const pane of this.all.splice(wanted.length)) pane.element.remove();
    while (this.all.length < wanted.length) {
      this.all.push(new Pane(this.all.length));
      byId("panes").append(this.all.at(-1).element);
    }
    this.all.forEach((pane, index) => pane.resolve(wanted[index], chosen));
    byId("add").disabled = wanted.length >= MOST_PANES;
    byId("debug").ariaPressed = String(Boolean(state.debug));

    const sides = this.all[this.diff]?.entry && this.all[this.diff - 1].entry ? this.all.slice(this.diff - 1, this.diff + 1) : [];
    const keyOf = (pane) => JSON.stringify([
      pane.entry?.key ?? pane.absence, state.debug, pane.variant.marks,
      sides.includes(pane) && [sides.indexOf(pane), ...sides.map((side) => [side.entry.key, side.variant.marks])],
    ]);
    const stale = this.all.filter((pane) => pane.key !== keyOf(pane));
    const contents = await Promise.all(stale.map((pane) => pane.entry?.load()));
    if (turn !== this.turn) return;
    this.load(new Map(stale.map((pane, n) => [pane, contents[n]])), sides, keyOf);
    this.light(stale);
  },

  load(contents, sides, keyOf) {
    const rows = new Map();
    for (const [pane, content] of contents) {
      if (!content) continue;
      const { lines, places } = content;
      const isShown = (index) => (state.debug || places[index] !== DEBUG) && (lines[index] || index < lines.length - 1);
      rows.set(pane, [...lines.keys()].filter(isShown).map((index) => ({ index })));
    }
    if (rows.has(sides[0])) {
      const texts = sides.map((pane) => rows.get(pane).map(({ index }) => contents.get(pane).lines[index]));
      const aligned = compared(...texts, sides[0].entry.kind);
      sides.forEach((pane, side) => rows.set(pane, aligned.map((row) => ({ ...row, index: rows.get(pane)[row.indices[side]]?.index ?? -1 }))));
    }
    for (const [pane, content] of contents) {
      const marks = new Map(pane.variant.marks.filter(([file, line]) => file !== null && line).reverse()
        .map(([file, line, ...mark]) => [placeOf(file, line), mark]));
      const side = sides.includes(pane) ? sides.indexOf(pane) : undefined;
      pane.setListing(keyOf(pane), content && new ListingBox(pane.entry, content, rows.get(pane), { marks, side }));
    }
    const code = this.all.flatMap(({ listing }) => (listing && !listing.isSource ? listing.places : []));
    this.bands = new Map([...new Set(code)].filter(Boolean).sort((a, b) => a - b).map((place, rank) => [place, rank]));
  },

  light(renewed) {
    const [, name, line] = state.line.match(/^(.*):(\d+)$/s) ?? [];
    const file = this.all.flatMap((pane) => pane.variant.files).find((index) => report.files[index][0] === name);
    const before = this.place;
    this.place = file === undefined ? 0 : placeOf(file, Number(line));
    if (!renewed.length && this.place === before) return;
    for (const pane of this.all) pane.describe();
    for (const pane of this.all) {
      // A diff's other side moves with the side that was clicked in.
      const isHeld = pane === this.selector || (pane.listing?.side >= 0 && this.selector?.listing?.side >= 0);
      if (renewed.includes(pane) || (this.place && this.place !== before && !isHeld)) pane.reveal(renewed.includes(pane));
    }
    this.selector = null;
  },

  /** Lights a source line. A pane of source turns to the line's file. */
  select(place, selector) {
    const file = fileAt(place), changes = { line: place ? `${report.files[file][0]}:${lineAt(place)}` : "" };
    const sources = this.all.filter((pane) => pane.entry?.stage === "source" && pane.variant.files.includes(file));
    if (place && sources.length && !sources.some((pane) => pane.entry.file === file)) {
      const [pane] = sources, { id } = listingsOf(pane.variant).find((entry) => entry.file === file);
      changes.panes = this.wanted().with(pane.index, { ...pane.wanted, listing: id });
    }
    this.selector = selector;
    adjust(changes);
  },

  hover(place) {
    for (const row of byId("panes").querySelectorAll(".hovered")) row.classList.remove("hovered");
    if (!this.bands.has(Number(place))) return;
    for (const row of byId("panes").querySelectorAll(`[data-place="${place}"]`)) row.classList.add("hovered");
  },
};
