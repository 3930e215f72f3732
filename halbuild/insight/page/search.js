
const variants = new Map();
const executables = new Map();
const buckets = new Map();

for (const variant of report.variants) {
  const times = Object.values(variant.times), key = `${variant.module}/${variant.executable}`;
  variant.id = `${key}/${variant.target}`;
  variant.failed = variant.bytes === null;
  variant.warnings = variant.messages.filter(([severity]) => severity === "warning").length;
  variant.seconds = times.some((time) => time !== null) ? sum(times) : null;
  variant.settings = variant.defines.map(([name, value]) => `${name}=${value}`);
  variants.set(variant.id, variant);
  if (!executables.has(key)) {
    const source = [report.modules.length > 1 && variant.module, baseName(variant.source)].filter(Boolean).join(" · ");
    executables.set(key, { name: variant.executable, source, cells: new Map() });
  }
  variant.row = executables.get(key);
  variant.row.cells.set(variant.target, variant);
}

for (const bucket of report.buckets) {
  bucket.id = `${bucket.module}/${bucket.name}/${bucket.target}`;
  bucket.label = bucket.members.length === 1 && report.modules.length > 1 ? `${bucket.module}/${bucket.name}` : bucket.name;
  bucket.status = bucket.blockers.length ? "blocked" : bucket.files ? "" : "failed";
  bucket.variants = bucket.members.map((name) => variants.get(`${bucket.module}/${name}/${bucket.target}`));
  for (const variant of bucket.variants) variant.bucket = bucket;
  buckets.set(bucket.id, bucket);
}

for (const variant of report.variants) {
  variant.text = [
    variant.id, variant.source, variant.architecture, variant.failed ? "failed" : "",
    variant.skipped && `skipped ${variant.skipped}`,
    variant.bucket?.name, variant.bucket?.status, ...variant.requires, ...variant.settings,
    ...variant.messages.flat(), ...(variant.bucket?.messages.flat() ?? []),
  ].join(" ").toLowerCase();
}

/** What a variant requires, without Shader, which every SPIR-V kernel requires. */
const needs = (variant) =>
  variant.requires.filter((name) => name !== "Shader").join(" ") || variant.architecture.split("-")[0];

/** Whether the search finds a variant, or anything else that has a `text` and a `target`.
 * A target's whole name means that target alone, though `avx2` is also a feature of others. */
function matcher() {
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  const isTarget = (word) => report.targets.some(([name]) => name.toLowerCase() === word);
  const targets = words.filter(isTarget), others = words.filter((word) => !isTarget(word));
  const has = ({ text, requires = [] }, word) => (word.startsWith("requires:")
    ? requires.some((name) => name.toLowerCase().startsWith(word.slice("requires:".length)))
    : text.includes(word));
  return (item) => (!targets.length || targets.includes(item.target.toLowerCase()))
    && others.every((word) => has(item, word));
}
