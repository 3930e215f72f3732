
const CANDIDATES_TRIED = 48;

/** Pairs of indices of equal items, in order. The longest run is taken first, and then those on
 * either side of it, which keeps blocks of code whole. */
function equalPairs(ours, theirs) {
  const places = Map.groupBy(ours.keys(), (index) => ours[index]);
  const pairs = [], ranges = [[0, ours.length, 0, theirs.length]];
  while (ranges.length) {
    const [from, to, theirFrom, theirTo] = ranges.pop();
    let best = { length: 0 };
    for (let j = theirFrom, reached; j < theirTo; j = reached) {
      const candidates = places.get(theirs[j]) ?? [], first = firstAtLeast(candidates, from);
      reached = j + 1;
      for (const i of candidates.slice(first, first + CANDIDATES_TRIED)) {
        if (i >= to) break;
        let before = 0, after = 1;
        while (i - before > from && j - before > theirFrom && ours[i - before - 1] === theirs[j - before - 1]) before++;
        while (i + after < to && j + after < theirTo && ours[i + after] === theirs[j + after]) after++;
        if (before + after > best.length) best = { i: i - before, j: j - before, length: before + after };
        reached = Math.max(reached, j + after);
      }
    }
    for (let n = 0; n < best.length; n++) pairs.push([best.i + n, best.j + n]);
    if (best.length) ranges.push([from, best.i, theirFrom, best.j], [best.i + best.length, to, best.j + best.length, theirTo]);
  }
  return pairs.sort((a, b) => a[0] - b[0]);
}

function firstAtLeast(sorted, value) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Two texts as rows side by side. A row has an index into each, or -1 for a gap, and is `changed`
 * unless its lines are equal. As in `halbuild diff`, values that were only renumbered are equal,
 * under a renaming that is one to one. */
function compared(ours, theirs, kind) {
  const numbered = new RegExp(report.numbered[kind] ?? "(?!)", "g");
  const squeezed = (line) => (line.includes('"') ? line : line.replace(/\s+/g, " ")).trim();
  const shapes = (lines) => lines.map((line) => squeezed(line.replace(numbered, "#")));
  const pairs = equalPairs(shapes(ours), shapes(theirs)), names = new Map(), taken = new Set();
  for (const [i, j] of pairs) {
    const known = ours[i].match(numbered) ?? [];
    theirs[j].match(numbered)?.forEach((name, n) => {
      if (names.has(name) || taken.has(known[n])) return;
      names.set(name, known[n]);
      taken.add(known[n]);
    });
  }
  const renamed = (line) => line.replace(numbered, (name) => names.get(name) ?? (taken.has(name) ? `${name}'` : name));

  const rows = [];
  function add(i, j) {
    const isPair = i >= 0 && j >= 0, changed = !isPair || squeezed(ours[i]) !== squeezed(renamed(theirs[j]));
    rows.push({ indices: [i, j], changed, words: isPair && changed && differingWords(ours[i], renamed(theirs[j])) });
  }
  let i = 0, j = 0;
  for (const [nextI, nextJ] of [...pairs, [ours.length, theirs.length]]) {
    while (i < nextI || j < nextJ) add(i < nextI ? i++ : -1, j < nextJ ? j++ : -1);
    if (i < ours.length) add(i++, j++);
  }
  return rows;
}

const WORD = /[^\s,()[\]]+/g;

/** For each of two lines, the positions of its words that the other lacks. None if most are such. */
function differingWords(...lines) {
  const words = lines.map((line) => line.match(WORD) ?? []), pairs = equalPairs(...words);
  if (2 * pairs.length < Math.min(...words.map((each) => each.length))) return false;
  return words.map((each, side) => [...each.keys()].filter((n) => !pairs.some((pair) => pair[side] === n)));
}
