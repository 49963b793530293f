/** @import { Tidegate } from "./tidegate.js" */
import { randomUUID } from "node:crypto";

/** @typedef {{ id: string, name: string, session: string }} User */
/** @typedef {{ id: string, name: string, members: Set<string> }} Room */

/** An error that is the caller's to fix, with its HTTP status. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Users and rooms. The maps stand for your database. Subjects hold only random ids, so a name can be any text,
 * and none is left behind in a subject. Make one change at a time. One that fails half way can be repeated.
 */
export class Directory {
  /** @type {Map<string, User>} By name. */
  #users = new Map();
  /** @type {Map<string, User>} */
  #sessions = new Map();
  /** @type {Map<string, Room>} */
  #rooms = new Map();
  /** @type {WeakSet<User>} Those whose account is being deleted. */
  #leaving = new WeakSet();
  #tidegate;

  /** @param {Tidegate} tidegate */
  constructor(tidegate) {
    this.#tidegate = tidegate;
  }

  /** This is NO authentication: whoever gives a name is that user. Put your own sign-in here. @param {string} name */
  signIn(name) {
    const user = this.#users.get(name) ?? { id: randomUUID(), name, session: randomUUID() };
    this.#users.set(name, user);
    this.#sessions.set(user.session, user);
    return user;
  }

  /** @param {string} session */
  userOf(session) {
    const user = this.#sessions.get(session);
    if (!user) throw new Refusal(401, "Sign in first.");
    return user;
  }

  /** @param {User} user */
  tokenFor(user) {
    if (this.#leaving.has(user)) throw new Refusal(409, "This account is being deleted.");
    return this.#tidegate.token(user.id);
  }

  /** @param {string} user @param {string} room */
  isMember(user, room) {
    return this.#rooms.get(room)?.members.has(user) ?? false;
  }

  /** Returns a room that the user is in. @param {User} user @param {string} id */
  roomOf(user, id) {
    const room = this.#rooms.get(id);
    if (!room?.members.has(user.id)) throw new Refusal(403, "You are not in that room.");
    return room;
  }

  /** @param {User} user @param {string} name */
  async createRoom(user, name) {
    const room = { id: randomUUID(), name, members: new Set() };
    this.#rooms.set(room.id, room);
    await this.add(room, user.name);
    return room.id;
  }

  /** @param {Room} room @param {string} name */
  async add(room, name) {
    const user = this.#named(name);
    room.members.add(user.id);
    await this.#tidegate.recheck(user.id, room.id); // an earlier refusal may be remembered
    await this.#tidegate.publish([
      { subject: `/rooms/${room.id}/${user.id}/member`, data: { name, active: true } },
      { subject: `/users/${user.id}/rooms/${room.id}`, data: { name: room.name } },
    ]);
  }

  /** @param {Room} room @param {string} name */
  async remove(room, name) {
    const user = this.#named(name);
    room.members.delete(user.id); // first, since the recheck asks at once
    await this.#tidegate.recheck(user.id, room.id);
    await this.#tidegate.publish([
      { subject: `/rooms/${room.id}/${user.id}/member`, data: { name, active: false } }, // their messages keep a name
      { subject: `/users/${user.id}/rooms/${room.id}`, deleted: true },
    ]);
  }

  /** Shuts the user out before it erases, so that no open tab can write again afterwards. @param {User} user */
  async deleteAccount(user) {
    this.#leaving.add(user);
    for (const room of this.#rooms.values()) {
      room.members.delete(user.id);
      if (room.members.size === 0) this.#rooms.delete(room.id);
    }
    await this.#tidegate.revoke(user.id);
    await this.#tidegate.erase([`/users/${user.id}/**`, `/rooms/*/${user.id}/**`]);
    this.#users.delete(user.name);
    this.#sessions.delete(user.session);
  }

  /** @param {string} name */
  #named(name) {
    const user = this.#users.get(name);
    if (!user) throw new Refusal(404, `Nobody has signed in as “${name}”.`);
    return user;
  }
}
