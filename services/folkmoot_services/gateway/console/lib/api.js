// Calls the public API. Paths are relative, so a proxy may serve the gateway under a prefix.
const TOKEN = "folkmoot-token";

export class ApiError extends Error {
  constructor(status, { message, line }) {
    super(message);
    Object.assign(this, { status, line });
  }
}

export const setToken = (token) => localStorage.setItem(TOKEN, token.trim());

/** Takes the token from a `#token=` link, and out of the address bar and the history. */
export function adoptLinkedToken() {
  if (!location.hash.startsWith("#token=")) return false;
  setToken(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token"));
  history.replaceState(null, "", "#/runs");
  return true;
}

export async function request(path, { method = "GET", body, headers = {}, signal } = {}) {
  const token = localStorage.getItem(TOKEN);
  if (/^[!-~]+$/.test(token ?? "")) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(body) });
  } catch {
    throw new ApiError(0, { message: "The gateway does not answer. Is it still running?" });
  }
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => ({}));
  const unexplained = { message: `The gateway answered with status ${response.status}.` };
  throw new ApiError(response.status, problem.error ?? unexplained);
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export const post = async (path, body, signal) =>
  (await request(path, { method: "POST", body, signal })).json();

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value));
