// Numbers, times and JSON, as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });
const scientific = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "scientific" });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @param {number} n */
export const integer = (n) => whole.format(n);

/**
 * Gives a rate or the like: whole from 100 up, and with three digits below that. Only zero is "0".
 * @param {number} n
 */
export const decimal = (n) => (n > 0 && n < 0.01 ? "<0.01" : n < 100 ? String(Number(n.toFixed(n < 10 ? 2 : 1))) : integer(n));

/**
 * Gives bytes in the units that settings are written in, such as "2 GiB".
 * @param {number} bytes
 */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.max(0, units.findLastIndex((_, i) => bytes >= 1024 ** i));
  const value = bytes / 1024 ** power;
  return `${power && value < 100 ? Number(value.toFixed(1)) : integer(value)} ${units[power]}`;
}

/**
 * Gives "1 event" or "2,000 events".
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${integer(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Rounds for an axis, in a form that does not pass for the exact value of a big integer.
 * @param {number} n
 */
export const rounded = (n) => (Math.abs(n) >= 1e7 || (n !== 0 && Math.abs(n) < 1e-4) ? scientific : plain).format(n);

/**
 * Gives the local time of day, with the date unless that is today.
 * @param {number} time
 */
export const clock = (time) => (new Date(time).toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(time);

/**
 * Gives a length of time in its largest unit, such as "45 s" or "3 d".
 * @param {number} ms
 */
export function age(ms) {
  const units = /** @type {const} */ ([[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]]);
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${integer(Math.floor(ms / size))} ${unit}`;
}

/**
 * @param {string} text
 * @param {number} length
 */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}… and ${count(text.length - length, "more character")}` : text);

const blankEnds = /^[\s\u200b\u2060]+|[\s\u200b\u2060]+$/g;

/**
 * Removes what cannot be seen around a name that was typed or pasted.
 * @param {string} name
 */
export const trim = (name) => name.replace(blankEnds, "");

const controls = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/**
 * Writes control characters, and those that reorder text, as the commands do. Otherwise one name could pass for another.
 * @param {string} text
 */
export const escapeControls = (text) => text.replace(controls, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * Makes the blanks around a name visible, for one that really has them, and escapes its controls.
 * @param {string} name
 */
export const showSpaces = (name) => escapeControls(name.replace(blankEnds, (blanks) => "␣".repeat(blanks.length)));

const jsonToken = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]/g;
const deepestIndent = 20;

/**
 * Indents compact JSON without parsing it, so that digits, escapes and key order stay as published.
 * @param {string} json
 */
export function indent(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return json.replace(jsonToken, (token) => {
    switch (token) {
      case "{":
      case "[":
        depth++;
        return token + newLine();
      case "}":
      case "]":
        depth--;
        return newLine() + token;
      case ",":
        return token + newLine();
      case ":":
        return ": ";
      default:
        return token;
    }
  });
}
