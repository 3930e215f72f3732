
const LINES_PER_BLOCK = 100;
const LINE_HEIGHT = 16;

const NUMBER = /\b\d[\w.]*/;
const STRING = /"(?:\\.|[^"\\\n])*"/;
const C_LIKE = {
  comment: /^#.*|\/\/.*/,
  string: STRING,
  keyword: /\b(?:if|else|for|while|do|return|break|continue|switch|case|const|struct|layout|uniform|buffer|shared|readonly|writeonly|inout|in|out|void|bool|u?int\w*|float\w*|double|[iub]?vec\d|mat\d)\b/,
  number: NUMBER,
};
const SYNTAX = {
  glsl: C_LIKE,
  hlsl: C_LIKE,
  c: C_LIKE,
  spvasm: { comment: /;.*/, string: STRING, keyword: /\bOp\w+/, name: /%\w+/, number: NUMBER },
  ll: { comment: /;.*/, string: STRING, keyword: /(?<=^ *|= )[a-z]+\b(?!:)/, name: /[%@][\w.$]+/, number: NUMBER },
  s: { comment: /(?:#\s|\/\/).*/, string: STRING, keyword: /(?<=^\t)[a-z][\w.]*/, name: /%\w+/, number: NUMBER },
  ptx: { comment: /\/\/.*/, keyword: /(?<=^\t)[a-z][\w.]*/, name: /%[\w.]+/, number: NUMBER },
  json: { name: /"[^"\n]*"(?=:)/, string: STRING, number: NUMBER },
};

function highlighted(text, kind) {
  const rules = Object.entries(SYNTAX[kind.split(".").pop()] ?? {});
  if (!rules.length) return [text];
  const pattern = new RegExp(rules.map(([, rule]) => `(${rule.source})`).join("|"), "gm");
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    const [className] = rules[match.slice(1).findIndex(Boolean)];
    pieces.push(text.slice(done, match.index), make("span", { className }, match[0]));
    done = match.index + match[0].length;
  }
  return [...pieces, text.slice(done)];
}

async function unpacked(digest) {
  // The listings are the end of the file. One is whole once the line break after it is parsed.
  while (document.readyState === "loading" && !byId(digest)?.nextSibling) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const bytes = Uint8Array.from(atob(byId(digest).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** All of the text is in the page, for the browser's own search. Only what shows is coloured. */
function listing(kind, digest) {
  const box = make("div", { className: "listing", tabIndex: 0 });
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      target.replaceChildren(...highlighted(target.textContent, kind));
    }
  }, { root: box, rootMargin: "600px" });
  unpacked(digest).then((text) => {
    const lines = text.split("\n");
    for (let first = 0; first < lines.length; first += LINES_PER_BLOCK) {
      const some = lines.slice(first, first + LINES_PER_BLOCK);
      const style = `contain-intrinsic-height: auto ${some.length * LINE_HEIGHT}px`;
      observer.observe(box.appendChild(make("pre", { style }, some.join("\n") + "\n")));
    }
  });
  return box;
}

/** The kind that was last chosen for each stage, which the next variant opens with. */
const chosenKinds = new Map();

function pane(stage, failed) {
  const element = make("div", { className: "pane" });
  const kinds = new Map(stage.listings);
  function draw() {
    const wanted = chosenKinds.get(stage.name) ?? (stage.name === "materialize" ? ["glsl", "hlsl", "c"] : []);
    const shown = [...wanted, ...kinds.keys()].find((kind) => kinds.has(kind));
    const tabs = [...kinds.keys()].map((kind) => make("button", {
      ariaPressed: String(kind === shown),
      onclick: () => { chosenKinds.set(stage.name, [kind]); draw(); },
    }, kind.split(".")[0]));
    const time = failed && stage.seconds === null ? "" : duration(stage.seconds);
    element.replaceChildren(
      make("div", {}, make("h3", {}, stage.name), faint(time), tabs),
      shown ? listing(shown, kinds.get(shown)) : make("p", { className: "empty" }, "No listing"),
    );
  }
  draw();
  return element;
}
