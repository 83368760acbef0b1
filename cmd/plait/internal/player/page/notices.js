// All that the page says about why it is not playing.

import { visible } from "./names.js";
import { GoingAway, Refusal } from "./session.js";
import { Violation } from "./wire.js";

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-error-codes
export const RequestCode = { unauthorized: 0x1, timeout: 0x2, malformedToken: 0x4, expiredToken: 0x5, goingAway: 0x6, doesNotExist: 0x10, duplicate: 0x19 };
const DoneStatus = { trackEnded: 0x2, tooFarBehind: 0x5 };
const RESET_EXPIRED_TOKEN = 0x7;

const MAX_QUOTE = 200;

/** quote makes a peer's or the browser's words fit to show. */
const quote = (text) => visible(text.length > MAX_QUOTE ? `${text.slice(0, MAX_QUOTE)}…` : text);
const because = (cause) => (cause ? ` (${quote(cause.replace(/\.$/, ""))})` : "");

// A notice's mood is one of
//   calm: nothing is wrong;       busy: something is under way;
//   retry: the page tries again;  token: only another token helps;  fatal: nothing here helps.
const WORDS = {
  connecting: () => ["busy", "Connecting to the relay", ""],
  choose: () => ["calm", "Choose a broadcast", "Each one starts at its newest keyframe."],
  waiting: () => ["busy", "Waiting for the broadcast", "It plays as soon as somebody publishes it."],
  joining: () => ["busy", "Joining the broadcast", ""],
  ended: () => ["calm", "The broadcast has ended", "It plays again if its publisher comes back."],

  insecure: () => ["fatal", "This page is not secure", "Browsers allow WebTransport only on https:// pages and on localhost. Start the relay with --https, and open that address."],
  lacking: (what) => ["fatal", `This browser has no ${what}`, "Open the page in a current Chrome, Chromium or Edge."],
  relayGone: (cause) => ["retry", "The relay is gone", `It does not answer${because(cause)}. Trying again.`],
  relayLost: (cause) => ["retry", "The connection was lost", `The session with the relay has ended${because(cause)}. Trying again.`],
  draining: () => ["retry", "The relay is shutting down", "Playing goes on once it is back."],
  origin: () => ["retry", "The relay refuses this page's origin", `Its operator has to add ${location.origin} to the allowed origins.`],
  unreachable: (host, cause) => ["retry", "Cannot reach the relay over QUIC", `The connection to ${host} failed${because(cause)}. A firewall or a proxy may block UDP, or the relay may be full. Trying again.`],
  untrusted: (host, cause) => ["retry", "Cannot reach the relay over QUIC", `The connection to ${host} failed${because(cause)}. The relay's certificate must be for that name and from a public authority, and UDP must get through. Trying again.`],
  unpinnable: () => ["retry", "Browsers refuse the relay's certificate", "A self-signed one must be ECDSA P-256 and last at most 14 days. A relay without --cert makes such a one."],
  outOfDate: (from, until) => ["retry", "The relay's certificate is not valid now", `It holds from ${from.toLocaleString()} until ${until.toLocaleString()}. Either it needs renewing, or this device's clock is wrong.`],
  violation: (cause) => ["retry", "The relay sent something unreadable", `That breaks MoQT${because(cause)}. Trying again.`],

  tokenMissing: () => ["token", "This relay needs a token", "Paste one that has the right to subscribe."],
  tokenRefused: () => ["token", "The relay refused the token", "It is not from this relay's issuer, is not valid yet, or has no right to subscribe."],
  tokenMalformed: () => ["token", "That is not a token", "Paste the whole line that plait token issue prints."],
  tokenExpired: () => ["token", "The token has expired", "Paste a new one."],
  tokenScope: () => ["token", "The token does not cover this broadcast", "Choose another broadcast, or paste another token."],

  noCatalog: () => ["calm", "This namespace has no catalog", "Without one there is no telling what to play."],
  badCatalog: (cause) => ["retry", "The catalog cannot be read", `The publisher's description of its tracks is faulty${because(cause)}.`],
  noMedia: () => ["calm", "Nothing to play", "The catalog has no video or audio track."],
  unsupported: (tracks) => ["fatal", "Unsupported codec", `This browser cannot play ${tracks.map(({ role, codec }) => `the ${role} (${quote(codec)})`).join(" or ")}.`],
  undecodable: (cause) => ["retry", "The media cannot be decoded", `The browser gave up on it${because(cause)}. Trying again.`],
  silentAudio: () => ["calm", "No sound", "The audio has stopped, and the video plays on alone."],
  stalled: () => ["busy", "Nothing is arriving", "The publisher has paused or lost its connection. Playing goes on when it does."],
  tooSlow: () => ["retry", "The connection is too slow for this broadcast", "Joining it again at the newest keyframe."],
  interrupted: (cause) => ["retry", "The broadcast broke off", `It stopped before its end${because(cause)}. It plays again if its publisher comes back.`],
};

/** A Notice is a state of the page in words. It can be thrown. */
export class Notice extends Error {
  constructor(kind, ...details) {
    const [mood, title, text] = WORDS[kind](...details);
    super(title);
    Object.assign(this, { mood, title, text, needsToken: mood === "token" });
  }
}

function aboutToken(error, unauthorized) {
  const kinds = { [RequestCode.unauthorized]: unauthorized, [RequestCode.malformedToken]: "tokenMalformed", [RequestCode.expiredToken]: "tokenExpired" };
  if (error instanceof Refusal && kinds[error.code]) return new Notice(kinds[error.code]);
  if (error?.streamErrorCode === RESET_EXPIRED_TOKEN) return new Notice("tokenExpired");
}

/** aboutSession explains why a session could not begin, or has ended. */
export function aboutSession(error, hasToken) {
  if (error instanceof Notice) return error;
  if (error instanceof GoingAway || (error instanceof Refusal && error.code === RequestCode.goingAway)) return new Notice("draining");
  if (error instanceof Violation) return new Notice("violation", error.message);
  return aboutToken(error, hasToken ? "tokenRefused" : "tokenMissing") ?? new Notice("relayLost", error?.message);
}

/** aboutBroadcast explains why a subscription or its playing has failed. */
export function aboutBroadcast(error) {
  if (error instanceof Notice) return error;
  return aboutToken(error, "tokenScope") ?? new Notice("interrupted", error.message);
}

/** checkEnd throws unless a PUBLISH_DONE is the proper end of its track. */
export function checkEnd({ status, reason }) {
  if (status === DoneStatus.tooFarBehind) throw new Notice("tooSlow");
  if (status !== DoneStatus.trackEnded) throw new Notice("interrupted", reason);
}
