
const ROWS_PER_BLOCK = 100;
const LINE_HEIGHT = 18;
const BAND_COLOURS = 6;

function columnsOf(text, tabSize) {
  return text.split("\t").reduce((at, piece, n) => (n ? at + tabSize - (at % tabSize) : 0) + piece.length, 0);
}

/** Numbered lines in a box that scrolls. All of the text is in the page, for the browser's own
 * search, but a block of rows is made only when it comes into sight.
 *
 * A row has the `index` of its line, or -1 for a gap. In a diff it may be `changed`, with `words`. */
class ListingBox {
  constructor(entry, { lines, places }, rows, { marks, side }) {
    Object.assign(this, { entry, lines, rows, marks, side, cursor: -1 });
    this.places = rows.map(({ index }) => Math.max(0, places[index] ?? 0));
    this.isSource = entry.stage === "source" || entry.isPreprocessed;
    this.highlight = highlighter(lines, entry.kind);
    this.tabSize = this.isSource ? 4 : 8;
    const columns = largest(lines.map((line) => columnsOf(line, this.tabSize)));
    const digits = `${entry.isPreprocessed ? largest(this.places.map(lineAt)) : lines.length}`.length;
    const style = `--digits: ${Math.max(2, digits)}; --columns: ${columns}; tab-size: ${this.tabSize}`;
    this.box = make("div", { className: "listing", tabIndex: 0, role: "region", ariaLabel: entry.label, style });
    this.observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) this.expand(target);
    }, { root: this.box, rootMargin: "600px" });
    for (let first = 0; first < rows.length; first += ROWS_PER_BLOCK) {
      const some = rows.slice(first, first + ROWS_PER_BLOCK), text = some.map(({ index }) => `${lines[index] ?? ""}\n`);
      const block = make("pre", { className: "plain", first, style: `height: ${some.length * LINE_HEIGHT}px` }, text.join(""));
      this.observer.observe(this.box.appendChild(block));
    }
  }

  expand(block) {
    this.observer.unobserve(block);
    block.className = "";
    fill(block, this.rows.slice(block.first, block.first + ROWS_PER_BLOCK).map((_, n) => this.row(block.first + n)));
  }

  row(position) {
    const { index, changed, words } = this.rows[position], place = this.places[position];
    if (index < 0) return make("div", { className: "gap" });
    const number = make("span", { className: "gutter" });
    number.dataset.text = this.entry.isPreprocessed ? lineAt(place) || "" : index + 1;
    const element = make("div", { position }, number, this.highlight(index), "\n");
    if (place) element.dataset.place = place;
    if (changed) element.classList.add(["removed", "added"][this.side]);
    if (words) element.append(...this.wordMarks(this.lines[index], words[this.side]));
    if (this.isSource && this.marks.has(place)) {
      const [severity, message] = this.marks.get(place), note = make("span", { className: "note" });
      note.dataset.text = element.title = message;
      element.classList.add(severity);
      element.lastChild.before(note);
    }
    this.paint(element);
    return element;
  }

  wordMarks(line, positions) {
    return [...line.matchAll(WORD)].filter((_, n) => positions.includes(n)).map((word) =>
      make("i", { style: `--at: ${columnsOf(line.slice(0, word.index), this.tabSize)}; width: ${word[0].length}ch` }));
  }

  /** A source line and its code have one colour, which its neighbours do not have. */
  paint(element) {
    const place = this.places[element.position], hasBand = this.side === undefined && panes.bands.has(place);
    element.dataset.band = hasBand ? panes.bands.get(place) % BAND_COLOURS : "";
    element.classList.toggle("lit", place > 0 && place === panes.place);
  }

  repaint() {
    for (const element of this.box.querySelectorAll("[data-place]")) this.paint(element);
  }

  /** The first position and the length of each stretch of rows that pass a test. */
  runs(test) {
    const found = [];
    this.rows.forEach((row, position) => {
      if (!test(row, this.places[position])) return;
      const last = found.at(-1);
      if (last && last[0] + last[1] === position) last[1]++;
      else found.push([position, 1]);
    });
    return found;
  }

  inSight(position) {
    const top = position * LINE_HEIGHT - this.box.scrollTop;
    return top >= 0 && top + LINE_HEIGHT <= this.box.clientHeight;
  }

  reveal(position) {
    this.cursor = position;
    if (!this.inSight(position)) this.box.scrollTop = position * LINE_HEIGHT - this.box.clientHeight / 3;
  }

  /** Moves to the next row in a direction that has another source line with code, and gives that. */
  step(direction) {
    const isHere = this.cursor >= 0 && this.inSight(this.cursor);
    let position = isHere ? this.cursor : Math.ceil(this.box.scrollTop / LINE_HEIGHT) - 1;
    while (this.rows[position += direction]) {
      const place = this.places[position];
      if (place === panes.place || !panes.bands.has(place)) continue;
      this.reveal(position);
      return place;
    }
    return 0;
  }
}
