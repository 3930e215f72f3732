
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const byId = (id) => document.getElementById(id);

/** An element. A string among its children becomes text, and is never read as markup. Handlers are
 * added as listeners, since an `on...` property that returns false cancels its event. */
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element[name] = value;
  }
  return fill(element, children);
}

function fill(element, ...children) {
  const content = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) content.append(child);
  element.replaceChildren(content);
  return element;
}

/** Calls the function that is named for a key. Other keys, and all shortcuts, stay the browser's. */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (actions[event.key](event) !== false) event.preventDefault();
  });
}

const faint = (text) => make("span", { className: "faint" }, text);
const notice = (...children) => make("p", { className: "notice", role: "alert" }, children);
const messages = (all) => all.map(([severity, text]) => make("pre", { className: `message ${severity}` }, text));
const joined = (elements, separator) => elements.map((element, index) => [index > 0 && separator, element]);
const sum = (numbers) => numbers.reduce((total, number) => total + (number ?? 0), 0);
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const baseName = (path) => path.split("/").pop();

function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function duration(seconds) {
  if (seconds === null) return "";
  return seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
}
