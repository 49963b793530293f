/** @import { Session } from "./frames.js" */
/** @import { Ending, Tab } from "./shared-socket.js" */
import { openChannel, watchLock } from "./shared-page.js";

/**
 * @typedef {{ type: "frames", text: string }
 *   | { type: "welcome", base: number, digest: string, session: Session, at: number }
 *   | { type: "token", token: string, expiresAt: number }
 *   | { type: "end", ending: Ending }} Message A welcome has the holder's session as it stood `at` that time, and the digest of its token.
 * @typedef {(Message | { type: "ping" } | { type: "pong" }) & { after: number, read: number, until: number }} Envelope
 * It comes `after` so many messages, not counting pings and pongs.
 * `read` counts the characters of frames that the sender has taken in. From `until` on, it may have given up on the receiver.
 */

/**
 * @typedef {object} PeerEvents
 * @property {(message: Message) => void} onMessage
 * @property {() => void} onGone It has released its lock without a word, as in a crash.
 * @property {() => void} [onDoubt] A ping has had no answer so far.
 * @property {() => void} onSilent It is frozen, or has closed its end.
 * @property {() => void} onGap A message was lost. Chromium drops them while a page is stopped in the debugger.
 * @property {() => void} [onLate] This tab has been frozen: a message has waited for longer than its sender would.
 */

/** How many characters a tab takes in before it says so. */
const REPORT_CHARS = 1 << 18;

/** A tab's last message may arrive after the news of its lock. */
const LAST_WORD_MS = 50;

/**
 * The other end of the channel between a holder and one follower. A hidden tab's timers may run only
 * once a minute, but its messages are not delayed. So a tab is judged by its answers, never by its own pings.
 */
export class Peer {
  #patienceMs;
  #events;
  #closed = new AbortController();
  #post;

  #sent = 0;
  #received = 0;
  #written = 0;
  #confirmed = 0;
  #read = 0;
  #reported = 0;
  #sentAt = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** The pings that have no answer. */
  #pings = 0;
  /** When the first of those was sent. */
  #askedAt = Infinity;

  /**
   * @param {Tab} tab
   * @param {string} other The id of the other tab.
   * @param {PeerEvents} events
   */
  constructor({ id, patienceMs }, other, events) {
    const { signal } = this.#closed;
    this.#patienceMs = patienceMs;
    this.#events = events;
    this.#post = openChannel([id, other].sort().join(), signal, (/** @type {Envelope} */ envelope) => this.#receive(envelope));
    watchLock(other, signal, () => setTimeout(() => signal.aborted || events.onGone(), LAST_WORD_MS));
    this.#wait();
  }

  /** How many characters of frames are on their way to it. */
  get backlog() {
    return this.#written - this.#confirmed;
  }

  get overdue() {
    return Date.now() - this.#askedAt >= this.#patienceMs;
  }

  /** @param {Message | { type: "ping" } | { type: "pong" }} message */
  send(message) {
    if (message.type === "frames") this.#written += message.text.length;
    this.#reported = this.#read;
    this.#sentAt = Date.now();
    this.#post({ ...message, after: this.#sent, read: this.#read, until: this.#sentAt + this.#patienceMs });
    if (message.type !== "ping" && message.type !== "pong") this.#sent++;
  }

  /** @param {Ending} ending */
  close(ending) {
    this.send({ type: "end", ending });
    this.#closed.abort();
    clearTimeout(this.#timer);
  }

  /** @param {Envelope} envelope */
  #receive(envelope) {
    const now = Date.now();
    this.#wait();
    this.#pings = 0;
    this.#askedAt = Infinity;
    this.#confirmed = envelope.read;
    if (this.#events.onLate && now >= envelope.until) return this.#events.onLate();
    if (envelope.after !== this.#received) return this.#events.onGap();
    if (envelope.type === "pong") return;
    if (envelope.type === "frames") this.#read += envelope.text.length;
    // A busy tab shows that it lives while a ping is still far back in its queue.
    const due = this.#read - this.#reported >= REPORT_CHARS || now - this.#sentAt >= this.#patienceMs / 4;
    if (envelope.type === "ping" || due) this.send({ type: "pong" });
    if (envelope.type === "ping") return;
    this.#received++;
    this.#events.onMessage(envelope);
  }

  /** Chromium slows intervals and long chains of timers most. Each message starts a new chain, and three links decide. */
  #wait() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ping(), this.#patienceMs / 2);
  }

  /** An answer gets two turns, since after a sleep the timer may overtake it. */
  #ping() {
    if (this.#pings === 2) return this.#events.onSilent();
    if (this.#pings === 1) this.#events.onDoubt?.();
    this.send({ type: "ping" });
    this.#pings++;
    this.#askedAt = Math.min(this.#askedAt, this.#sentAt);
    this.#wait();
  }
}
