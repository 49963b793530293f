/**
 * One remembered string. Where the browser denies storage, it lasts as long as the page.
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} name
 */
export function remembered(area, name) {
  const key = `tidegate ${location.pathname} ${name}`; // one origin may proxy several servers
  let value = "";
  attempt(() => (value = window[area].getItem(key) ?? ""));
  return {
    get: () => value,
    /** @param {string} next The empty string forgets. */
    set(next) {
      value = next;
      attempt(() => (next ? window[area].setItem(key, next) : window[area].removeItem(key)));
    },
  };
}

/** @param {() => void} access */
function attempt(access) {
  try {
    access();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}
