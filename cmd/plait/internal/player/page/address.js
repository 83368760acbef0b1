// The page's address: #watch=live/cam&token=... A fragment is never sent, so
// no server or proxy logs it.

import { fromPath, toPath } from "./names.js";

const STORAGE_KEY = "plait-token";

export const linkTo = (namespace) => `#watch=${toPath(namespace)}`;

/** readAddress returns the namespace and the token that the address has, and takes the token out of it. */
export function readAddress() {
  const value = (key) => location.hash.match(new RegExp(`[#&]${key}=([^&]*)`))?.[1];
  const namespace = fromPath(value("watch") ?? "");
  const token = value("token");
  if (token !== undefined) history.replaceState(null, "", location.pathname + (namespace ? linkTo(namespace) : ""));
  return { namespace, token };
}

// The token lasts as long as the tab. Where storage is forbidden, it lasts as long as the page.

export function savedToken() {
  try {
    return sessionStorage.getItem(STORAGE_KEY) ?? "";
  } catch {
    return "";
  }
}

export function saveToken(token) {
  try {
    sessionStorage.setItem(STORAGE_KEY, token);
  } catch {}
}
