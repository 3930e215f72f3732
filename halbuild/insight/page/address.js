
// The address holds all that is open, so a view can be shared, reloaded and gone back to:
//   #kernels/softmax/avx2?search=soft&pane1=source&pane2=translate.s&of2=avx512&line=softmax.comp:37
//   #buckets/kernels/kernels_linked_cpu/avx2
//   #timeline

const MOST_PANES = 4;
const PARAMETERS = ["variant", "search", "order", "by", "line", "diff", "debug", "build"];
const WRITE_INTERVAL = 100; // Browsers refuse a page that changes its history much more often.

let state;

function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  // Unlike decodeURIComponent, this takes a stray % as itself.
  const place = new URLSearchParams(`p=${path.replace(/[+&]/g, encodeURIComponent)}`).get("p");
  const given = new URLSearchParams(query), parts = place.split("/");
  const read = { view: "variants", bucket: "", panes: [] };
  for (const name of PARAMETERS) read[name] = given.get(name) ?? "";
  for (let n = 1; n <= MOST_PANES && given.has(`pane${n}`); n++) {
    read.panes.push({ listing: given.get(`pane${n}`), of: given.get(`of${n}`) ?? "" });
  }
  if (["variants", "buckets", "timeline", "tuning"].includes(place)) read.view = place;
  else if (parts[0] === "buckets" && parts.length === 4) Object.assign(read, { view: "buckets", bucket: parts.slice(1).join("/") });
  else read.variant = place;
  return read;
}

function addressOf(wanted) {
  const encoded = (text) => encodeURIComponent(text).replace(/%2F|%3A/g, decodeURIComponent);
  const isVariant = wanted.view === "variants";
  const pairs = [
    ...PARAMETERS.filter((name) => !(isVariant && name === "variant")).map((name) => [name, wanted[name]]),
    ...wanted.panes.flatMap((pane, index) => [[`pane${index + 1}`, pane.listing], [`of${index + 1}`, pane.of]]),
  ];
  const query = pairs.filter(([, value]) => value).map(([name, value]) => `${name}=${encoded(value)}`).join("&");
  const bucket = wanted.view === "buckets" && wanted.bucket ? `/${wanted.bucket}` : "";
  return `#${encoded(isVariant ? wanted.variant : wanted.view + bucket)}${query && `?${query}`}`;
}

const writer = { timer: 0, isDue: false };

function writeAddress() {
  writer.isDue = Boolean(writer.timer);
  if (writer.isDue) return;
  history.replaceState(null, "", addressOf(state));
  writer.timer = setTimeout(() => {
    writer.timer = 0;
    if (writer.isDue) writeAddress();
  }, WRITE_INTERVAL);
}

/** Changes the view within its history entry, as typing, menus and arrow keys do. */
function adjust(changes) {
  Object.assign(state, changes);
  writeAddress();
  show();
}

/** Changes the view so that Back returns to this one, as a click on a link does. */
function go(changes) {
  const before = addressOf(state), after = addressOf(Object.assign(state, changes));
  if (writer.isDue) history.replaceState(null, "", before);
  if (after !== before) history.pushState(null, "", after);
  show();
}

function link(changes, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return make("a", { href: addressOf({ ...state, ...changes }), onclick }, children);
}

const variantLink = (id, text) => link({ view: "variants", variant: id }, text);
const bucketLink = (bucket) => link({ view: "buckets", bucket: bucket.id }, bucket.label);
