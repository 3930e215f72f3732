
const ROW_HEIGHT = 42;
const SPARE_ROWS = 6;
/** Each order by a figure, with the variants' field and the direction. */
const MEASURES = new Map([
  ["largest", ["bytes", -1]], ["smallest", ["bytes", 1]], ["slowest", ["seconds", -1]], ["fastest", ["seconds", 1]],
]);
const REVERSED = { largest: "smallest", smallest: "largest", slowest: "fastest", fastest: "slowest" };

/** Executables by targets, and under them the chosen variant. Only the rows in sight are in the page. */
const table = {
  box: byId("table"),
  rows: [],
  columns: [],
  chosen: null,
  arranged: "",
  slowest: largest(report.variants.map((variant) => variant.seconds)),
  first: report.variants.find((variant) => variant.failed) ?? report.variants[0],

  start() {
    this.heads = new Map(report.targets.map(([name, backend]) => {
      const onclick = () => {
        const order = !MEASURES.has(state.order) ? "largest" : state.by === name ? REVERSED[state.order] : state.order;
        adjust({ order, by: name });
      };
      const head = make("button", { title: `Order by ${name}`, onclick }, make("b", {}, name), make("small", {}, backend));
      return [name, byId("heads").appendChild(head)];
    }));
    byId("order").addEventListener("change", () => {
      const order = byId("order").value;
      adjust({ order, by: MEASURES.has(order) ? state.by : "" });
    });
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.reveal()).observe(this.box);
    const step = (rows, columns) => (event) => event.target === this.box && this.step(rows, columns);
    onKeys(this.box, { ArrowUp: step(-1, 0), ArrowDown: step(1, 0), ArrowLeft: step(0, -1), ArrowRight: step(0, 1) });
  },

  show() {
    const chosen = state.variant ? variants.get(state.variant) : this.first;
    const arranged = JSON.stringify([state.search, state.order, state.by]);
    const [isArranged, isChosen] = [arranged === this.arranged, chosen === this.chosen];
    Object.assign(this, { chosen, arranged });
    if (!isArranged) this.arrange();
    if (!isChosen) this.reveal();
    else if (!isArranged) this.box.scrollTop = 0;
    this.draw();
    if (!isChosen || !chosen) fill(byId("facts"), chosen ? facts(chosen) : absence(state.variant));
    byId("panes").hidden = byId("tools").hidden = !chosen || !report.files.length && !chosen.listings.length;
    if (!byId("panes").hidden) panes.show(chosen);
  },

  arrange() {
    this.matches = matcher();
    const found = Map.groupBy(report.variants.filter(this.matches), (variant) => variant.row);
    const targets = new Set([...found.values()].flat().map((variant) => variant.target));
    this.columns = [...this.heads.keys()].filter((name) => targets.has(name));
    this.rows = [...found.keys()];
    const by = targets.has(state.by) ? state.by : this.columns.length === 1 && this.columns[0];
    const [field, direction] = MEASURES.get(state.order) ?? [];
    if (field) {
      // A row counts as the foremost of the cells that were found. One with no figure comes last.
      const figures = (row) => found.get(row).filter((v) => (!by || v.target === by) && v[field] !== null);
      const ranks = new Map(this.rows.map((row) => [row, Math.min(Number.MAX_VALUE, ...figures(row).map((v) => direction * v[field]))]));
      this.rows.sort((a, b) => ranks.get(a) - ranks.get(b));
    } else if (state.order === "name") {
      const { compare } = new Intl.Collator("en", { numeric: true });
      this.rows.sort((a, b) => compare(a.name, b.name));
    }
    for (const [name, head] of this.heads) {
      head.hidden = !targets.has(name);
      head.firstChild.dataset.arrow = field && name === by ? (direction < 0 ? " ↓" : " ↑") : "";
    }
    byId("order").value = field || state.order === "name" ? state.order : "";
    byId("count").textContent = counted(this.rows.length, "executable");
    this.box.style.setProperty("--targets", Math.max(1, this.columns.length));
    this.box.style.setProperty("--rows", this.rows.length);
  },

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const inSight = this.rows.slice(first, first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const drawn = JSON.stringify([first, inSight.length, this.arranged, this.chosen?.id]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    fill(byId("rows"), inSight.map((row, index) => make(
      "div", { className: "row", role: "row", style: `top: ${(first + index) * ROW_HEIGHT}px` },
      make("div", { title: row.name, role: "rowheader" }, make("b", {}, row.name), make("small", {}, row.source)),
      this.columns.map((target) => this.cell(row.cells.get(target))),
    )));
  },

  cell(variant) {
    if (!variant) return make("div", { className: "faint", role: "gridcell" }, "–");
    const requires = needs(variant), isChosen = variant === this.chosen;
    const properties = {
      className: this.matches(variant) ? "cell" : "cell unmatched",
      role: "gridcell",
      ariaSelected: String(isChosen),
      title: `${variant.id}\n${requires}`,
      onclick: () => go({ variant: variant.id }),
      ...(isChosen && { id: "chosen" }),
    };
    if (variant.failed) return make("div", properties, make("b", { className: "bad" }, "failed"));
    if (variant.skipped) {
      properties.title = `${variant.id}\n${variant.skipped}`;
      return make("div", properties, make("b", { className: "warned" }, "skipped"), make("small", {}, variant.skipped));
    }
    const warnings = variant.warnings > 0 && make("b", { className: "warned" }, `${counted(variant.warnings, "warning")} `);
    return make(
      "div", properties,
      make("span", {}, size(variant.bytes), faint(duration(variant.seconds))),
      make("small", {}, warnings, requires),
      make("i", { style: `width: ${(100 * variant.seconds) / (this.slowest || 1)}%` }),
    );
  },

  /** Scrolls no more than it takes to have the chosen cell clear of the heads and the names. */
  reveal() {
    const { box, chosen } = this, row = this.rows.indexOf(chosen?.row), head = this.heads.get(chosen?.target);
    const within = (now, least, most) => Math.min(most, Math.max(least, now));
    if (row >= 0) box.scrollTop = within(box.scrollTop, (row + 2) * ROW_HEIGHT - box.clientHeight, row * ROW_HEIGHT);
    if (head && !head.hidden) {
      const names = byId("heads").firstElementChild.offsetWidth;
      box.scrollLeft = within(box.scrollLeft, head.offsetLeft + head.offsetWidth - box.clientWidth, head.offsetLeft - names);
    }
    this.draw();
  },

  /** Goes to the next variant in a direction, or to the first if the chosen one is not in the table. */
  step(down, right) {
    let row = this.rows.indexOf(this.chosen?.row), column = this.columns.indexOf(this.chosen?.target);
    if (row < 0 || column < 0) return this.chooseFirst();
    while (this.rows[row += down] && this.columns[column += right]) {
      const next = this.rows[row].cells.get(this.columns[column]);
      if (next) return adjust({ variant: next.id });
    }
  },

  chooseFirst() {
    const first = [...(this.rows[0]?.cells.values() ?? [])].find(this.matches);
    if (first) adjust({ variant: first.id });
  },
};

function facts(variant) {
  const { bucket } = variant, times = Object.entries(variant.times).filter(([, seconds]) => seconds !== null);
  const all = {
    time: times.map(([stage, seconds]) => `${stage} ${duration(seconds)}`).join(" · "),
    workgroup: variant.workgroups.map((extents) => extents.join("×")).join(", "),
    bucket: bucket && [bucketLink(bucket), bucket.status && make("b", { className: "bad" }, ` ${bucket.status}`)],
    source: variant.source,
    defines: variant.settings.join(" · "),
    requires: [variant.architecture, ...variant.requires].join(" ").trim(),
  };
  return [
    make("h2", {}, `${variant.executable} / ${variant.target}`),
    Object.entries(all).map(([name, value]) => value && make("span", {}, " ", faint(`${name}\u00a0`), value)),
    messages(variant.messages),
  ];
}

function absence(id) {
  if (!id) return notice("This report has no variants.");
  const name = id.split("/")[1] ?? id, near = report.variants.filter((variant) => variant.executable === name);
  return notice(
    `This report has no variant ${id}. `,
    near.length ? ["It has ", joined(near.map((each) => variantLink(each.id, each.id)), ", "), "."] : "Choose one from the table.",
  );
}
