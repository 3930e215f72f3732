
const NUMBER = /\b\d[\w.]*/;
const STRING = /"(?:\\.|[^"\\])*"/;
const C_LIKE = {
  comment: /\/\/.*|\/\*.*?(?:\*\/|$)/,
  directive: /^\s*#\s*\w*/,
  string: STRING,
  keyword: /\b(?:if|else|for|while|do|return|break|continue|switch|case|default|const|static|inline|typedef|struct|layout|uniform|buffer|(?:group)?shared|readonly|writeonly|restrict|inout|in|out|true|false)\b/,
  name: /\b(?:void|bool|char|short|long|unsigned|(?:u?int|float|double|half)(?:\d\w*)?|(?:[iufdb]\d*)?(?:vec|mat)\d\w*|gl_\w+)\b/,
  number: NUMBER,
};
const ASSEMBLY = { string: STRING, label: /^[\w.$]+:/, directive: /(?<=^\s*)\.\w+/, keyword: /(?<=^\t(?:@\S+ )?)[a-z][\w.]*/, name: /%[\w.]+/, number: NUMBER };
const LLVM = { comment: /;.*/, string: STRING, label: /^[\w.]+:/, keyword: /(?<=^ *|= )[a-z][\w.]*/, name: /[%@][\w.$]+/, directive: /![\w.]+/, number: NUMBER };
const SYNTAX = new Map(Object.entries({
  glsl: C_LIKE,
  comp: C_LIKE,
  hlsl: C_LIKE,
  c: C_LIKE,
  spvasm: { comment: /;.*/, string: STRING, keyword: /\bOp\w+/, name: /%\w+/, number: NUMBER },
  ll: LLVM,
  ir: LLVM,
  s: { comment: /(?:#\s|\/\/).*/, ...ASSEMBLY },
  ptx: { comment: /\/\/.*/, ...ASSEMBLY },
  json: { name: /"[^"]*"(?=:)/, string: STRING, number: NUMBER },
}));

/** A function that gives one line's text and coloured spans, by its index in `lines`. */
function highlighter(lines, kind) {
  const syntax = SYNTAX.get(kind.split(".").pop());
  if (!syntax) return (index) => [lines[index]];
  const classes = Object.keys(syntax);
  const pattern = new RegExp(Object.values(syntax).map((rule) => `(${rule.source})`).join("|"), "g");
  const continued = syntax === C_LIKE ? continuedComments(lines) : new Map();
  return (index) => {
    const length = continued.get(index) ?? 0, text = lines[index].slice(length);
    const pieces = [length > 0 && make("span", { className: "comment" }, lines[index].slice(0, length))];
    let done = 0;
    for (const match of text.matchAll(pattern)) {
      const className = classes[match.slice(1).findIndex(Boolean)];
      pieces.push(text.slice(done, match.index), make("span", { className }, match[0]));
      done = match.index + match[0].length;
    }
    return [...pieces, text.slice(done)];
  };
}

/** For each line that begins inside a comment, how much of it the comment takes. */
function continuedComments(lines) {
  const lengths = new Map();
  let index = 0;
  for (const [text] of lines.join("\n").matchAll(/\/\/.*|"(?:\\.|[^"\\\n])*"|\/\*[^]*?\*\/|\n/g)) {
    for (const rest of text.split("\n").slice(1)) lengths.set(++index, rest.length);
  }
  return lengths;
}
