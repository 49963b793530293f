// Calls of the chat's own back end. The session is kept for each tab, so that one browser can be several users.

export const isSignedIn = () => sessionStorage.getItem("session") !== null;

/** @param {string} name */
export async function signIn(name) {
  sessionStorage.setItem("session", String(await api("sign-in", { name })));
}

/** The reload closes the client, and leaves nothing of the user in the page. */
export function signOut() {
  sessionStorage.removeItem("session");
  location.reload();
}

/** @param {string} call @param {object} [body] @returns {Promise<unknown>} */
export async function api(call, body = {}) {
  const response = await fetch(`/api/${call}`, {
    method: "POST",
    headers: { authorization: `Bearer ${sessionStorage.getItem("session")}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  }).catch((cause) => Promise.reject(new Error("The chat cannot be reached. Try again.", { cause })));
  if (response.status === 401) signOut();
  const answer = await response.json();
  if (!response.ok) throw new Error(answer);
  return answer;
}
