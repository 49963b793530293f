import { failureState, needsAdmin } from "../admin/states.js";
import { ended, isOffline, pending } from "../status.js";
import { token } from "../token.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { state, StateSlot } from "../ui/state.js";
import { Skipped } from "./skipped.js";
import { bridgeOf, sourceCard } from "./source.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { View } from "../sdk.js" */
/** @import { SourceState } from "./source.js" */

/** @type {Page} */
export const page = { name: "bridges", title: "Bridges", open };

const states = "/$bridges/*/state";
const example = "bridges:\n  - name: stocks\n    type: kafka\n    servers: [127.0.0.1:9092]\n    read: [stocks]";

/** @param {PageContext} context */
function open(context) {
  const { client, askForToken } = context;
  const title = h("h1", { class: "unseen" }, "Bridges");
  if (!token.get()) return { content: [title, h("section", { class: "card whole" }, needsAdmin(askForToken))] };

  /** @type {View<SourceState>} A state expires unless its node renews it, so a bridge that nobody reads leaves the page. */
  const view = client.view(states);
  /** @type {Map<string, ReturnType<typeof sourceCard>>} */
  const cards = new Map();
  const notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const sources = h("div", { class: "sources" });
  const slot = new StateSlot();
  const standIn = h("section", { class: "card whole" }, slot.element);
  const skipped = new Skipped(context);

  function instead() {
    const { status, messages } = view;
    const end = ended(status, states, context);
    if (status.state === "denied") return failureState({ kind: "denied", code: status.error.code, message: status.error.message }, "bridges", askForToken);
    const explanation = "Bridges that only deliver are on the Consumers page. To read from a broker, add this to the configuration:";
    const none = () => state("empty", "No bridge is reading", explanation, h("pre", { class: "code" }, example));
    return end ?? (messages.size ? undefined : (pending(status, context) ?? none()));
  }

  function showCards() {
    for (const [subject, card] of cards) {
      if (view.messages.has(subject)) continue;
      card.element.remove();
      cards.delete(subject);
    }
    [...view.messages].sort(([a], [b]) => (a < b ? -1 : 1)).forEach(([subject, { data }], i) => {
      const card = cards.get(subject) ?? sourceCard(bridgeOf(subject));
      if (!cards.has(subject)) sources.insertBefore(card.element, sources.children[i] ?? null);
      cards.set(subject, card);
      skipped.offer(bridgeOf(subject));
      card.show(data);
    });
  }

  function paint() {
    const shown = instead();
    const stale = !shown && isOffline(client.status);
    showCards();
    slot.show(shown);
    standIn.hidden = !shown;
    sources.hidden = !!shown;
    sources.classList.toggle("stale", stale);
    setText(notice, stale ? "Offline. These are the last states seen; the console keeps trying." : "");
  }

  const repaint = oncePerFrame(paint);
  view.watch(repaint);
  client.watch(repaint);
  paint();
  return { content: [title, notice, standIn, sources, skipped.element] };
}
