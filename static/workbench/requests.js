// A request that takes longer than this, in milliseconds, counts as failed.
const TIME_LIMIT = 8000;

// Read at each request, since signing in again in another tab changes it.
export const csrfHeader = () => ({ "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "" });

// Resolves to the reply's status and text. The status is 0 when the server cannot be reached or does not answer.
export async function post(url, values, options = {}) {
  const headers = { ...csrfHeader(), "HX-Request": "true" }, limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), TIME_LIMIT);
  try {
    const response = await fetch(url, { method: "POST", headers, body: new URLSearchParams(values), signal: limit.signal, ...options });
    return { ok: response.ok, status: response.status, text: await response.text() };
  } catch {
    return { ok: false, status: 0, text: "" };
  } finally {
    clearTimeout(timer);
  }
}
