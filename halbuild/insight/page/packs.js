
// halbuild/insight/packing.py describes the format.

const PACKS_KEPT = 12;
const LINE_LIMIT = 2 ** 24;
const DEBUG = -1;
const openPacks = new Map();

/** A source line as one number above 0, which all panes share. */
const placeOf = (file, line) => file * LINE_LIMIT + line;
const fileAt = (place) => Math.floor(place / LINE_LIMIT);
const lineAt = (place) => place % LINE_LIMIT;

async function readPack(id) {
  // The packs are the end of the file. One is whole once the line break after it is parsed.
  while (document.readyState === "loading" && !byId(id)?.nextSibling) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const text = atob(byId(id).textContent), packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 0;
  function next() {
    for (let value = 0, weight = 1; ; weight *= 128) {
      value += (bytes[at] & 127) * weight;
      if (bytes[at++] < 128) return value;
    }
  }
  const integers = new Uint32Array(next());
  for (let index = 0; index < integers.length; index++) integers[index] = next();
  const lines = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(at)).split("\n");
  return { integers, lines };
}

/** The lines of a packed text. */
async function unpacked([pack, index]) {
  const opening = openPacks.get(pack) ?? readPack(`pack${pack}`);
  openPacks.delete(pack);
  openPacks.set(pack, opening);
  if (openPacks.size > PACKS_KEPT) openPacks.delete(openPacks.keys().next().value);
  const { integers, lines } = await opening, count = integers[0];
  let firstLine = 1 + 2 * count, firstNumber = firstLine;
  for (let n = 0; n < count; n++) {
    firstLine += n < index ? integers[1 + 2 * n] : 0;
    firstNumber += integers[1 + 2 * n] + (n < index ? integers[2 + 2 * n] : 0);
  }
  const numbers = [];
  let newest = 0;
  function numbered(_, prefix) {
    const code = integers[firstNumber + numbers.length];
    numbers.push(code & 1 ? (newest += (code >>> 2) * (code & 2 ? -1 : 1)) : numbers.at(-code / 2));
    return prefix + numbers.at(-1);
  }
  const own = integers.subarray(firstLine, firstLine + integers[1 + 2 * index]);
  return Array.from(own, (line) => lines[line].replace(/(%[a-z]*)1/g, numbered));
}

/** Each listing of a variant, its source files first. `load` gives the `lines`, and for each its
 * place: a source line, DEBUG, or 0. */
function listingsOf(variant) {
  const sources = variant.files.map((file, index) => {
    const [name, text] = report.files[file];
    const load = async () => {
      const lines = await unpacked(text);
      return { lines, places: lines.map((_, n) => placeOf(file, n + 1)) };
    };
    const kind = name.match(/\.(spvasm|ll)$/)?.[1] ?? "c";
    const isShared = variant.files.some((other) => other !== file && baseName(report.files[other][0]) === baseName(name));
    const label = isShared ? name : baseName(name);
    return { id: index ? `source:${name}` : "source", stage: "source", label, kind, file, load, key: `${file}` };
  });
  const dumps = variant.listings.map(([stage, kind, text, origins]) => {
    const load = async () => ({
      lines: await unpacked(text),
      places: (await unpacked(origins)).flatMap((run) => {
        const [count, file, line] = run.split(" ");
        return Array(Number(count)).fill(line ? placeOf(Number(file), Number(line)) : file ? DEBUG : 0);
      }),
    });
    const name = kind.split(".")[0], isPreprocessed = ["glsl", "hlsl", "c"].includes(kind);
    const label = `${stage}: ${isPreprocessed ? "preprocessed " : ""}${name}`;
    return { id: `${stage}.${name}`, stage, label, kind, isPreprocessed, load, key: `${text} ${origins}` };
  });
  return [...sources, ...dumps];
}
