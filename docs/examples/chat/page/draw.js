/** @import { Room } from "./room.js" */
import { drawList, find, input, write } from "./dom.js";

/** Less than a page of messages, so that a tab that has just loaded shows the same count as an old one. */
const MAX_UNREAD = 20;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/** @type {Room | undefined} */
let drawn;

export function isAtEnd() {
  const { scrollHeight, scrollTop, clientHeight } = find("#scroller");
  return scrollHeight - scrollTop - clientHeight < 40;
}

/** @param {Room[]} rooms @param {Room | undefined} open */
export function draw(rooms, open) {
  drawList("#rooms", "#room-item", rooms, (element, room) => {
    const { unread } = room;
    Object.assign(find("a", element), { href: `#${room.id}`, ariaCurrent: String(room === open) });
    write(find("bdi", element), room.name);
    write(find(".unread", element), unread ? `${unread > MAX_UNREAD ? `${MAX_UNREAD}+` : unread} new` : "");
  });

  const switched = open !== drawn;
  drawn = open;
  find("#no-room").hidden = Boolean(open);
  find("#room").hidden = !open;
  write(find("#title"), open?.name ?? "");
  drawMembers(open?.members ?? []);
  drawMessages(open, switched || isAtEnd());
  if (switched) input("#text").value = ""; // or it would go to the wrong room
  if (switched && open) input("#text").focus();
}

/** @param {Room["members"]} members */
function drawMembers(members) {
  drawList("#members", "#member-item", members, (element, { name, isMe, here }) => {
    write(find("bdi", element), name);
    write(find(".state", element), here ? "here" : "away");
    find(".state", element).classList.toggle("here", here);
    write(find("button", element), isMe ? "Leave" : "Remove");
    Object.assign(find("button", element), { value: name, ariaLabel: isMe ? "Leave" : `Remove ${name}` });
  });
  const typing = members.filter(({ typing, isMe }) => typing && !isMe).map(({ name }) => name);
  write(find("#typing"), typing.length ? `${typing.join(", ")} ${typing.length > 1 ? "are" : "is"} typing…` : "");
}

/** Follows the end of the list, or else keeps the reader's place as older messages come in above. @param {Room | undefined} room @param {boolean} follow */
function drawMessages(room, follow) {
  const scroller = find("#scroller");
  const first = scroller.querySelector("li");
  const top = first?.offsetTop ?? 0;

  find("#older").hidden = !room?.timeline.hasOlder;
  drawList("#messages", "#message-item", room?.messages ?? [], (element, { from, time, text, growing }) => {
    element.classList.toggle("bot", from === "bot");
    element.ariaBusy = String(growing);
    write(find("bdi", element), from === "bot" ? "Toy bot" : room?.nameOf(from) ?? "");
    write(find("time", element), clock.format(time));
    write(find("p", element), text);
  });

  if (follow) scroller.scrollTop = scroller.scrollHeight;
  else if (first?.isConnected) scroller.scrollTop += first.offsetTop - top;
}
