// Read at each request, since signing in again in another tab changes it.
export const csrfHeader = () => ({ "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "" });

// Resolves to the response, or to null when the server cannot be reached.
export function post(url, values, options = {}) {
  const headers = { ...csrfHeader(), "HX-Request": "true" };
  return fetch(url, { method: "POST", headers, body: new URLSearchParams(values), ...options }).catch(() => null);
}
