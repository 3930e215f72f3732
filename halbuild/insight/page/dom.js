
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const byId = (id) => document.getElementById(id);

/** An element. A string among its children becomes text, and is never read as markup. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const faint = (text) => make("span", { className: "faint" }, text);
const messages = (texts) => texts.map((text) => make("pre", { className: "message" }, text));
const sum = (numbers) => numbers.reduce((total, number) => total + (number ?? 0), 0);
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function duration(seconds) {
  if (seconds === null) return "cached";
  return seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
}

/** Whether a text has every word of the search. */
function matcher() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}
