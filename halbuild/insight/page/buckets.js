
const BUCKETS_PER_PAGE = 200;
const BLOCKERS_NAMED = 6;

/** What is serialized together, largest first, after any that was not built. An executable in no
 * bucket stands for itself. */
const bucketList = {
  all: report.buckets.toSorted((a, b) => Boolean(b.status) - Boolean(a.status) || b.bytes - a.bytes),
  mostBytes: largest(report.buckets.map((bucket) => bucket.bytes)),

  show(most = BUCKETS_PER_PAGE) {
    const matches = matcher(), chosen = buckets.get(state.bucket);
    const found = this.all.filter((bucket) => bucket === chosen || bucket.variants.some(matches));
    const shown = found.filter((bucket, index) => index < most || bucket === chosen);
    const heads = ["Bucket", "Target", "Requires", "Executables", "Files", "Size", "Time"];
    const more = make("button", { className: "empty", onclick: () => this.show(Infinity) },
      `Show all ${found.length.toLocaleString("en")}`);
    const hadFocus = byId("buckets").contains(document.activeElement);
    fill(
      byId("buckets"),
      state.bucket && !chosen && notice(`This report has no bucket ${state.bucket}.`),
      make("div", { className: "columns" }, heads.map((head) => make("span", {}, head))),
      shown.map((bucket) => this.entry(bucket, bucket.variants.filter(matches), bucket === chosen)),
      found.length > shown.length && more,
      !found.length && make("p", { className: "empty" }, "No bucket"),
    );
    const open = byId("buckets").querySelector(".chosen summary");
    open?.scrollIntoView({ block: "nearest" });
    if (hadFocus) open?.focus();
  },

  entry(bucket, members, isChosen) {
    const total = bucket.members.length, built = bucket.variants.find((variant) => !variant.failed);
    const figures = [
      [members.length < total ? `${members.length} of ${total}` : `${total}`, total === 1 ? "executable" : "executables"],
      [bucket.status ? "" : `${bucket.files}`, bucket.files === 1 ? "file" : "files"],
      [bucket.status ? make("b", { className: "bad" }, bucket.status) : size(bucket.bytes), ""],
      [duration(bucket.seconds), ""],
    ].map(([text, unit]) => {
      const figure = make("span", { className: "figure" }, text);
      figure.dataset.unit = text && unit;
      return figure;
    });
    const body = make("div", { className: "contents" });
    const ontoggle = () => fill(
      body, messages(bucket.messages), this.reasons(bucket).slice(1),
      make("div", { className: "members" }, (members.length ? members : bucket.variants).map((variant) =>
        variantLink(variant.id, variant.failed ? make("span", { className: "bad" }, `${variant.executable} (failed)`) : variant.executable))),
    );
    return make(
      "details", { ontoggle, open: isChosen || bucket.messages.length > 0, className: isChosen ? "chosen" : "" },
      make(
        "summary", {}, make("b", {}, bucketLink(bucket)), make("span", {}, bucket.target),
        make("small", {}, built && needs(built)), figures,
        make("i", { style: `width: ${(100 * bucket.bytes) / (this.mostBytes || 1)}%` }),
        this.reasons(bucket)[0],
      ),
      body,
    );
  },

  /** What blocks a bucket, and what keeps it from the others that require the same. */
  reasons({ blockers, apart }) {
    const more = blockers.length - BLOCKERS_NAMED;
    const blocked = make(
      "p", {}, "Blocked by ", joined(blockers.slice(0, BLOCKERS_NAMED).map((id) => variantLink(id, id)), ", "),
      more > 0 && ` and ${more} more`,
    );
    const reasons = [...Map.groupBy(apart, ([, reason]) => reason)].map(([reason, others]) => make(
      "p", {}, "Apart from ", joined(others.map(([id]) => bucketLink(buckets.get(id))), ", "), ` · ${reason}`,
    ));
    return blockers.length ? [blocked, ...reasons] : reasons;
  },
};
