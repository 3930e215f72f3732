
const ROW_HEIGHT = 42;
const SPARE_ROWS = 6;

const variants = new Map();
const executables = new Map();
for (const variant of report.variants) {
  const times = variant.stages.map((stage) => stage.seconds);
  const key = `${variant.module}/${variant.executable}`;
  variant.id = `${key}/${variant.target}`;
  variant.failed = variant.bytes === null;
  variant.seconds = times.some((time) => time !== null) ? sum(times) : null;
  variant.settings = variant.defines.map(([name, value]) => `${name}=${value}`);
  variant.text = [
    variant.id, variant.source, variant.architecture, variant.bucket, variant.failed ? "failed" : "",
    ...variant.requires, ...variant.settings,
  ].join(" ").toLowerCase();
  variants.set(variant.id, variant);
  if (!executables.has(key)) {
    const name = report.modules.length > 1 ? key : variant.executable;
    executables.set(key, { name, source: variant.source.split("/").pop(), cells: new Map() });
  }
  executables.get(key).cells.set(variant.target, variant);
}

/** What a variant requires, without Shader, which every SPIR-V kernel requires. */
const needs = (variant) =>
  variant.requires.filter((name) => name !== "Shader").join(" ") || variant.architecture.split("-")[0];

const mostOf = (row, field) => largest([...row.cells.values()].map((variant) => variant[field]));
const ORDERS = {
  "spec order": () => 0,
  "by name": (a, b) => a.name.localeCompare(b.name, "en", { numeric: true }),
  "largest": (a, b) => mostOf(b, "bytes") - mostOf(a, "bytes"),
  "slowest": (a, b) => mostOf(b, "seconds") - mostOf(a, "seconds"),
};

/** Executables by targets. Only the rows in sight are in the page. */
const table = {
  rows: [],
  chosen: null,
  matches: matcher(),
  slowest: largest(report.variants.map((variant) => variant.seconds)),
  order: make("select", { ariaLabel: "Order" }, Object.keys(ORDERS).map((o) => make("option", {}, o))),
  count: make("b"),

  start() {
    byId("table").style = `--targets: ${report.targets.length}; --row-height: ${ROW_HEIGHT}px`;
    byId("heads").append(
      make("div", {}, this.count, this.order),
      ...report.targets.map(([name, backend]) =>
        make("div", { title: name }, make("b", {}, name), make("small", {}, backend))),
    );
    this.order.onchange = () => this.show();
    byId("table").onscroll = () => this.draw();
    byId("table").onkeydown = (event) => event.target !== this.order && this.step(event);
  },

  show() {
    this.matches = matcher();
    this.rows = [...executables.values()]
      .filter((row) => [...row.cells.values()].some((variant) => this.matches(variant.text)))
      .sort(ORDERS[this.order.value]);
    this.count.textContent = counted(this.rows.length, "executable");
    byId("rows").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  },

  draw() {
    const first = Math.max(0, Math.floor(byId("table").scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const inSight = this.rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT / 2) + 2 * SPARE_ROWS);
    byId("rows").replaceChildren(...inSight.map((row, index) => make(
      "div", { className: "row", style: `top: ${(first + index) * ROW_HEIGHT}px` },
      make("div", { title: row.name }, make("b", {}, row.name), make("small", {}, row.source)),
      report.targets.map(([target]) => this.cell(row.cells.get(target))),
    )));
  },

  cell(variant) {
    if (!variant) return make("div", { className: "faint" }, "–");
    const requires = needs(variant);
    const properties = {
      className: this.matches(variant.text) ? "cell" : "cell unmatched",
      ariaPressed: String(variant === this.chosen),
      title: `${variant.id}\n${requires}`,
      onclick: () => go(variant.id),
    };
    if (variant.failed) return make("button", properties, make("b", { className: "bad" }, "failed"));
    return make(
      "button", properties,
      make("span", {}, size(variant.bytes), faint(duration(variant.seconds))),
      make("small", {}, requires),
      make("i", { style: `width: ${(100 * variant.seconds) / (this.slowest || 1)}%` }),
    );
  },

  place() {
    return this.rows.findIndex((row) => row.cells.get(this.chosen?.target) === this.chosen);
  },

  choose(variant) {
    if (variant !== this.chosen) byId("detail").replaceChildren(...detail(variant));
    this.chosen = variant;
    const box = byId("table"), top = this.place() * ROW_HEIGHT;
    if (top >= 0) {
      box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + 2 * ROW_HEIGHT - box.clientHeight));
    }
    box.focus();
    this.draw();
  },

  /** The arrow keys go to the next variant in their direction. */
  step(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move || !this.chosen) return;
    event.preventDefault();
    let row = this.place(), column = report.targets.findIndex(([name]) => name === this.chosen.target);
    while (this.rows[row += move[0]] && report.targets[column += move[1]]) {
      const next = this.rows[row].cells.get(report.targets[column][0]);
      if (next) return go(next.id);
    }
  },
};

function detail(variant) {
  const facts = {
    source: variant.source,
    defines: variant.settings.join(" · "),
    workgroup: variant.workgroups.map((extents) => extents.join("×")).join(", "),
    bucket: variant.bucket,
    requires: [variant.architecture, ...variant.requires].join(" ").trim(),
  };
  return [
    make(
      "div", { className: "facts" },
      make("h2", {}, `${variant.executable} / ${variant.target}`),
      Object.entries(facts).map(([name, text]) => text && make("span", {}, faint(`${name} `), `${text} `)),
      messages(variant.messages),
    ),
    make("div", { className: "panes" }, variant.stages.map((stage) => pane(stage, variant.failed))),
  ];
}
