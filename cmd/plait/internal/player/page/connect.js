// Finds the relay that served the page, and opens a session with it.

import { PROTOCOL } from "./messages.js";
import { Notice } from "./notices.js";
import { Session } from "./session.js";
import { onAbort } from "./tasks.js";

const TIMEOUT = 10_000;

/** The page's Content-Security-Policy admits only the address that the relay had when it served the page. */
let admitted;

function checkBrowser() {
  if (!isSecureContext) throw new Notice("insecure");
  if (!globalThis.WebTransport) throw new Notice("lacking", "WebTransport");
  if (!globalThis.MediaSource) throw new Notice("lacking", "Media Source Extensions");
}

/** describeRelay asks anew for each connection, because certificates are replaced. */
async function describeRelay() {
  try {
    const response = await fetch(`relay.json?origin=${encodeURIComponent(location.origin)}`, { signal: AbortSignal.timeout(TIMEOUT) });
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return await response.json();
  } catch (error) {
    throw new Notice("relayGone", error instanceof TypeError ? "" : error.message);
  }
}

export async function connect(token, signal) {
  checkBrowser();
  const relay = await describeRelay();
  signal.throwIfAborted();
  if ((admitted ??= relay.url) !== relay.url) location.reload();
  // Browsers slow a page down for each handshake that fails, so none is tried in vain.
  if (relay.draining) throw new Notice("draining");
  if (!relay.originAllowed) throw new Notice("origin");

  const options = { protocols: [PROTOCOL] };
  if (relay.pin) options.serverCertificateHashes = [{ algorithm: "sha-256", value: Uint8Array.from(relay.pin.match(/../g), (pair) => parseInt(pair, 16)) }];
  const transport = new WebTransport(relay.url, options);
  transport.closed.catch(() => {}); // ready fails too
  const forget = onAbort(signal, () => transport.close());
  try {
    await transport.ready;
  } catch (error) {
    throw diagnose(relay, error);
  } finally {
    forget();
  }
  if (transport.protocol !== PROTOCOL) {
    transport.close();
    throw new Notice("lacking", "way to negotiate MoQT");
  }
  const session = new Session(transport, token);
  onAbort(signal, () => session.close(signal.reason));
  return session;
}

/** diagnose finds the likely cause of a failed handshake, which browsers keep from pages. */
function diagnose(relay, error) {
  const [from, now, until] = [new Date(relay.notBefore), new Date(), new Date(relay.notAfter)];
  if (now < from || now > until) return new Notice("outOfDate", from, until);
  if (relay.selfSigned && !relay.pin) return new Notice("unpinnable");
  return new Notice(relay.pin ? "unreachable" : "untrusted", new URL(relay.url).host, error.message);
}
