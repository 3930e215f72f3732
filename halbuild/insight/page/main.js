
const VIEWS = new Map([["variants", table], ["buckets", buckets], ["timeline", timeline]]);
let view = table;

/** The address says what is open, a view or a variant, so that it can be shared and gone back to. */
function go(place) {
  location.hash = place.split("/").map(encodeURIComponent).join("/");
}

function follow() {
  const place = decodeURIComponent(location.hash.slice(1));
  const name = VIEWS.has(place) ? place : "variants";
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaPressed = String(button.dataset.view === name);
    byId(button.dataset.view).hidden = button.dataset.view !== name;
  }
  view = VIEWS.get(name);
  view.show();
  const variant = variants.get(place) ?? table.chosen ?? report.variants.find((v) => v.failed) ?? report.variants[0];
  if (view === table && variant) table.choose(variant);
}

const failures = report.variants.filter((variant) => variant.failed).length;
byId("summary").append(
  [
    counted(report.variants.length, "variant"),
    counted(report.targets.length, "target"),
    `${size(sum(report.variants.map((variant) => variant.bytes)))} of code`,
  ].join(" · "),
  failures ? make("b", { className: "bad" }, ` · ${failures} failed`) : "",
);
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => go(button.dataset.view);
}
byId("search").oninput = onresize = () => view.show();
onhashchange = follow;
onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
};
table.start();
timeline.start();
follow();
