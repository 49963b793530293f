import { api, isSignedIn, signIn, signOut } from "./api.js";
import { find, input, on, report, write } from "./dom.js";
import { draw, isAtEnd } from "./draw.js";
import { Room } from "./room.js";
import { Tidegate, TidegateError } from "./sdk/tidegate.js";

/** @type {Map<string, Room>} */
const rooms = new Map();
let redrawing = false;

const allowedRooms = () => [...rooms.values()].filter((room) => !room.denied).sort((a, b) => a.name.localeCompare(b.name));
const openRoom = () => allowedRooms().find(({ id }) => `#${id}` === location.hash);

/** Draws once for all the changes of a frame. A hidden tab has no frames, so it marks nothing as read. */
function redraw() {
  if (redrawing) return;
  redrawing = true;
  requestAnimationFrame(() => {
    redrawing = false;
    draw(allowedRooms(), openRoom());
    if (isAtEnd()) openRoom()?.markRead();
  });
}

/** For errors that no action of the user's waits for. The page already shows a lost right and a lost connection. @param {unknown} error */
function onError(error) {
  if (!(error instanceof TidegateError && ["forbidden", "token_failed", "timeout"].includes(error.code))) report(error);
}

async function start() {
  const me = /** @type {{ id: string, name: string, url: string }} */ (await api("me"));
  const client = new Tidegate({
    url: me.url,
    token: async () => String(await api("token")),
    shared: true,
    onError,
    onStatus: ({ state }) => {
      if (state !== "connecting") write(find("#offline"), state === "open" ? "" : "Offline. What you send will wait for a minute.");
    },
  });

  // One view has the user's list of rooms, and how far each is read.
  const account = client.view(`/users/${me.id}/**`);
  account.watch((changed) => {
    for (const subject of changed) {
      const [, , , kind, id] = subject.split("/");
      if (kind !== "rooms") continue;
      rooms.get(id)?.close();
      rooms.delete(id);
      const listed = /** @type {{ name: string } | undefined} */ (account.messages.get(subject)?.data);
      if (listed) rooms.set(id, new Room(client, { id, name: listed.name, me: me.id, onChange: redraw, onError }));
    }
    for (const room of rooms.values()) room.read = Number(account.messages.get(`/users/${me.id}/read/${room.id}`)?.data ?? 0);
    redraw();
  });

  write(find("#me"), me.name);
  find("#people").toggleAttribute("open", matchMedia("(width >= 50rem)").matches);
  find("#sign-in").hidden = true;
  find("#app").hidden = false;
}

/** Hands over a field's text and empties it. The text comes back if the action fails. @param {string} selector @param {(text: string) => unknown} action */
async function submit(selector, action) {
  const field = input(selector);
  const [text, room] = [field.value, openRoom()];
  field.value = "";
  try {
    await action(text);
  } catch (error) {
    if (openRoom() === room) field.value ||= text;
    throw error;
  }
}

on("#sign-in", "submit", () => submit("#name", (name) => signIn(name).then(start)));
on("#sign-out", "click", signOut);
on("#delete-account", "click", () => confirm("Delete your account and all your messages, for good?") && api("delete-account").then(signOut));
on("#create-room", "submit", () => submit("#room-name", async (name) => (location.hash = String(await api("create-room", { name })))));
on("#add", "submit", () => submit("#member-name", (name) => api("add", { room: openRoom()?.id, name })));
on("#members", "click", ({ target }) => target instanceof HTMLButtonElement && api("remove", { room: openRoom()?.id, name: target.value }));
on("#older", "click", () => {
  find("#scroller").focus(); // the button goes with the last page
  return openRoom()?.timeline.loadOlder();
});
on("#compose", "submit", async (event) => {
  const room = openRoom();
  find("#messages").scrollIntoView(false);
  await submit("#text", (text) => room?.send(text));
  if (/** @type {SubmitEvent} */ (event).submitter?.id === "ask") await api("ask", { room: room?.id });
});
find("#text").addEventListener("input", () => openRoom()?.type());
find("#scroller").addEventListener("scrollend", redraw);
addEventListener("hashchange", redraw);

if (isSignedIn()) {
  start().catch(report);
} else {
  find("#sign-in").hidden = false;
  find("#name").focus();
}
