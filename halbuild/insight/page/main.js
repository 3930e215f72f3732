
const VIEWS = new Map([["variants", table], ["buckets", bucketList], ["timeline", timeline], ["tuning", tuning]]);

/** Makes the page agree with `state`. */
function show() {
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaPressed = String(button.dataset.view === state.view);
    byId(button.dataset.view).hidden = button.dataset.view !== state.view;
  }
  if (byId("search").value !== state.search) byId("search").value = state.search;
  VIEWS.get(state.view).show();
}

function follow() {
  writer.isDue = false;
  state = readAddress();
  show();
}

function summary() {
  const tally = (test, words, className, search) => {
    const count = report.variants.filter(test).length;
    const onclick = () => go({ view: "variants", search });
    return count > 0 && [" · ", make("button", { className, onclick }, `${count.toLocaleString("en")} ${words}`)];
  };
  return [
    `${counted(report.variants.length, "variant")} · ${counted(report.targets.length, "target")} · `,
    `${size(sum(report.variants.map((variant) => variant.bytes)))} of code`,
    tally((variant) => variant.failed, "failed", "bad", "failed"),
    tally((variant) => variant.skipped, "skipped", "warned", "skipped"),
    tally((variant) => variant.warnings, "with warnings", "warned", "warning"),
  ];
}

fill(byId("summary"), summary());
document.querySelector("nav [data-view=tuning]").hidden = !report.tuning.length;
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => go({ view: button.dataset.view, bucket: "" }));
}
byId("search").addEventListener("input", () => adjust({ search: byId("search").value }));
onKeys(byId("search"), {
  Enter() {
    if (state.view !== "variants") return;
    table.chooseFirst();
    table.box.focus();
  },
});
onKeys(window, { "/": (event) => event.target !== byId("search") && byId("search").focus() });
addEventListener("popstate", follow);
table.start();
panes.start();
timeline.start();
follow();
table.box.focus();
