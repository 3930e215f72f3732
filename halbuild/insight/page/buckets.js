
const BUCKETS_PER_PAGE = 200;

/** What is serialized together, largest first. An executable in no bucket stands for itself. */
const buckets = {
  all: report.buckets.toSorted((a, b) => b.bytes - a.bytes),

  show(most = BUCKETS_PER_PAGE) {
    const matches = matcher();
    const found = this.all
      .map((bucket) => [bucket, bucket.members
        .map((name) => variants.get(`${bucket.module}/${name}/${bucket.target}`))
        .filter((variant) => matches(variant.text))])
      .filter(([, members]) => members.length);
    const heads = ["Bucket", "Requires", "Target", "Executables", "Files", "Size", "Time"];
    const more = make("button", { className: "empty", onclick: () => this.show(Infinity) },
      `Show all ${found.length.toLocaleString("en")}`);
    byId("buckets").replaceChildren(make(
      "div", {},
      make("div", { className: "columns" }, heads.map((head) => make("span", {}, head))),
      found.slice(0, most).map(([bucket, members]) => this.entry(bucket, members)),
      found.length > most && more,
      !found.length && make("p", { className: "empty" }, "No bucket"),
    ));
  },

  entry(bucket, members) {
    const total = bucket.members.length;
    const figures = [
      needs(members[0]), bucket.target, members.length < total ? `${members.length} of ${total}` : `${total}`,
      ...(bucket.files ? [`${bucket.files}`, size(bucket.bytes), duration(bucket.seconds)] : ["", "failed", ""]),
    ];
    const list = make("div", { className: "members" });
    const fill = () => list.replaceChildren(...members.map((variant) =>
      make("button", { onclick: () => go(variant.id) }, variant.executable)));
    return make(
      "details", { ontoggle: fill, open: bucket.messages.length > 0 },
      make(
        "summary", {}, make("b", {}, bucket.name), figures.map((text) => make("span", {}, text)),
        make("i", { style: `width: ${(100 * bucket.bytes) / (this.all[0].bytes || 1)}%` }),
      ),
      messages(bucket.messages), list,
    );
  },
};
