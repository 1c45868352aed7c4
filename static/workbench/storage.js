// What this browser remembers of a task: its draft, which all tabs share, and this tab's place in it.

const PREFIX = "stepmark:draft:", PLACE = "stepmark:place";
const KEEP_FOR = 30 * 24 * 60 * 60 * 1000;

// Storage can be full or forbidden; the server's copy then has to do.
function attempt(act) {
  try {
    return act();
  } catch {
    return null;
  }
}

export const readDraft = (key) => (key ? attempt(() => JSON.parse(localStorage.getItem(PREFIX + key))) : null);

// Gives whether the draft was stored.
export const writeDraft = (key, draft) => Boolean(key && attempt(() => {
  localStorage.setItem(PREFIX + key, JSON.stringify(draft));
  return true;
}));

export const removeDraft = (key) => attempt(() => localStorage.removeItem(PREFIX + key));

// Calls `changed` with the draft whenever another tab writes it, and with null when one removes it.
export function watchDraft(key, changed, signal) {
  addEventListener("storage", (event) => event.key === PREFIX + key && changed(readDraft(key)), { signal });
}

export function forgetOldDrafts() {
  attempt(() => Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX) && JSON.parse(localStorage[key]).saved_at < Date.now() - KEEP_FOR)
    .forEach((key) => localStorage.removeItem(key)));
}

export const readPlace = () => attempt(() => JSON.parse(sessionStorage.getItem(PLACE)));

export const writePlace = (place) => attempt(() => sessionStorage.setItem(PLACE, JSON.stringify(place)));
