// Numbers in words, and elements. Every string becomes a text node, so no name is ever read as markup.

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat(Infinity).filter(child => child));
  return node;
}

/** Leaves the element alone if nothing has changed, so that a selection in it survives. */
export function fill(target, ...children) {
  const fresh = element("div", "", children).childNodes;
  const old = target.childNodes;
  const same = fresh.length === old.length && [...fresh].every((node, at) => node.isEqualNode(old[at]));
  if (!same) target.replaceChildren(...fresh);
}

/** A name that a user chose. What would break the line or turn the text around is spelt out. */
export function userText(text) {
  const spelt = letter => `\\u{${letter.codePointAt(0).toString(16)}}`;
  return element("bdi", "", text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, spelt));
}

export const quiet = (...children) => element("span", "quiet", children);
export const count = number => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const timeOfDay = date => date.toLocaleTimeString("en-GB");

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; ++unit) value /= base;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}

export const size = bytes => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
export const rate = bytes => `${size(bytes)}/s`;
export const latency = microseconds => scaled(microseconds, 1000, ["µs", "ms", "s"]);

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
