// The part of the SDK that needs a file system, as Node.js and Bun have.

/// <reference types="node" />
import { closeSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { platform } from "node:process";
import { assertOption, checkOptions } from "./options.js";

/**
 * A store for a worker's `processed` that survives a crash or a power cut. It is for one process at a time.
 * It forgets by count and not by age, since a device's clock may be far off.
 */
export class ProcessedFile {
  #path;
  #keep;
  /** @type {Map<string, string | undefined>} The reply of each id, oldest first. */
  #replies = new Map();

  /**
   * Reads the file, or creates it. It throws if the file cannot be written, so that no work is done and then forgotten.
   * @param {string} path
   * @param {{ keep?: number }} [options] It remembers at least the last `keep` messages. Default 10,000.
   */
  constructor(path, options = {}) {
    checkOptions(options, ["keep"]);
    const { keep = 10_000 } = options;
    assertOption(Number.isInteger(keep) && keep > 0, '"keep" must be a whole number above 0');
    this.#path = resolve(path);
    this.#keep = keep;
    writeAndSync(this.#path, "a", "");
    syncFolder(this.#path);
    for (const line of readFileSync(this.#path, "utf8").split("\n")) {
      try {
        const [id, reply] = JSON.parse(line);
        this.#replies.set(id, reply ?? undefined);
      } catch {
        // A write that was cut short was never followed by its ack.
      }
    }
  }

  /** @param {string} id */
  has(id) {
    return this.#replies.has(id);
  }

  /** @param {string} id */
  get(id) {
    return this.#replies.get(id);
  }

  /**
   * Returns once the id is on disk.
   * @param {string} id
   * @param {string} [reply]
   */
  add(id, reply) {
    this.#replies.set(id, reply);
    writeAndSync(this.#path, "a", toLine([id, reply]));
    if (this.#replies.size >= 2 * this.#keep) this.#compact();
  }

  #compact() {
    const kept = [...this.#replies].slice(-this.#keep);
    writeAndSync(`${this.#path}.new`, "w", kept.map(toLine).join(""));
    renameSync(`${this.#path}.new`, this.#path);
    syncFolder(this.#path);
    this.#replies = new Map(kept);
  }
}

/**
 * The line break comes first, so that a torn line does not spoil the next.
 * @param {[string, string | undefined]} entry
 */
function toLine(entry) {
  return `\n${JSON.stringify(entry)}`;
}

/**
 * @param {string} path
 * @param {string} flags
 * @param {string} text
 */
function writeAndSync(path, flags, text) {
  const file = openSync(path, flags, 0o600);
  try {
    if (text) writeFileSync(file, text);
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/**
 * Makes a file's name durable. Windows cannot sync a folder.
 * @param {string} path
 */
function syncFolder(path) {
  if (platform !== "win32") writeAndSync(dirname(path), "r", "");
}
