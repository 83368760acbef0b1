// The control messages of MoQT draft 18 that a subscriber sends and gets.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-control-messages

import { Cursor, Violation, bigEndian, concat, prefixed, varint } from "./wire.js";

export const PROTOCOL = "moqt-18";

export const Type = {
  requestUpdate: 0x2,
  subscribe: 0x3,
  subscribeOK: 0x4,
  requestError: 0x5,
  requestOK: 0x7,
  namespace: 0x8,
  publishDone: 0xb,
  namespaceDone: 0xe,
  goAway: 0x10,
  fetch: 0x16,
  fetchOK: 0x18,
  subscribeNamespace: 0x50,
  setup: 0x2f00,
};

const Option = { token: 0x3, implementation: 0x7 };
const Parameter = { rendezvousTimeout: 0x4, expires: 0x8, largestObject: 0x9, priority: 0x20, filter: 0x21, groupOrder: 0x22 };

const TOKEN_BY_VALUE = 0x3;
const TOKEN_TYPE_PRIVATE = 0x0;
const FILTER_LARGEST_OBJECT = 0x2;
const ORDER_DESCENDING = 0x2;
const FETCH_RELATIVE_JOINING = 0x2;
const MAX_NAMESPACE_FIELDS = 32;

const utf8 = (text) => new TextEncoder().encode(text);

function message(type, ...fields) {
  const body = concat(fields);
  if (body.length > 0xffff) throw new RangeError("a token or a name is too long");
  return concat([varint(type), bigEndian(body.length, 2), body]);
}

/** deltas writes [type, value] entries, which ascend, each with its distance from the last. */
const deltas = (entries) => concat(entries.flatMap(([type, value], i) => [varint(type - (entries[i - 1]?.[0] ?? 0)), value]));

const parameters = (...entries) => concat([varint(entries.length), deltas(entries)]);

const tuple = (fields) => concat([varint(fields.length), ...fields.map(prefixed)]);

export function setup(token) {
  const options = [[Option.implementation, prefixed(utf8("plait-player"))]];
  if (token) options.unshift([Option.token, prefixed(concat([varint(TOKEN_BY_VALUE), varint(TOKEN_TYPE_PRIVATE), utf8(token)]))]);
  return message(Type.setup, deltas(options));
}

export const subscribeToAllNamespaces = (id) => message(Type.subscribeNamespace, varint(id), tuple([]), parameters());

export const emptyUpdate = (id) => message(Type.requestUpdate, varint(id), parameters());

/** subscribe asks for what follows the largest object, the newest group first. */
export function subscribe(id, { namespace, name, priority, wait = 0 }) {
  const asked = parameters(
    [Parameter.rendezvousTimeout, varint(wait)],
    [Parameter.priority, [priority]],
    [Parameter.filter, prefixed(varint(FILTER_LARGEST_OBJECT))],
    [Parameter.groupOrder, [ORDER_DESCENDING]],
  );
  return message(Type.subscribe, varint(id), tuple(namespace), prefixed(utf8(name)), asked);
}

/** joiningFetch asks for the part of the newest group that a subscription came too late for. */
export function joiningFetch(id, subscriptionID, priority) {
  return message(Type.fetch, varint(id), varint(FETCH_RELATIVE_JOINING), varint(subscriptionID), varint(0), parameters([Parameter.priority, [priority]]));
}

function readNamespace(body) {
  const length = body.int();
  if (length > MAX_NAMESPACE_FIELDS) throw new Violation(`a namespace has ${length} fields`);
  return Array.from({ length }, () => body.prefixed());
}

/** readLargest reads the parameters of a SUBSCRIBE_OK, of which one matters. */
function readLargest(body) {
  let largest;
  for (let left = body.int(), type = 0; left > 0; left--) {
    type += body.int();
    if (type === Parameter.largestObject) largest = { group: body.big(), id: body.int() };
    else if (type === Parameter.expires) body.big();
    else throw new Violation(`SUBSCRIBE_OK has the parameter ${type}`);
  }
  return largest;
}

const unread = () => ({});

const bodies = {
  [Type.setup]: unread,
  [Type.goAway]: unread,
  [Type.requestOK]: unread,
  [Type.fetchOK]: unread,
  [Type.subscribeOK]: (body) => ({ alias: body.big(), largest: readLargest(body), properties: body.pairs() }),
  [Type.requestError]: (body) => ({ code: body.int(), retryInterval: body.int(), reason: body.text() }),
  [Type.publishDone]: (body) => ({ status: body.int(), streams: body.int(), reason: body.text() }),
  [Type.namespace]: (body) => ({ namespace: readNamespace(body) }),
  [Type.namespaceDone]: (body) => ({ namespace: readNamespace(body) }),
};

/** readBody reads the rest of a message whose type has been read. */
export async function readBody(stream, type) {
  if (!bodies[type]) throw new Violation(`a message has the type ${type}`);
  const [high, low] = await stream.bytes(2);
  return { type, ...bodies[type](new Cursor(await stream.bytes((high << 8) | low))) };
}

/** readMessage returns the next message, or nothing at the stream's end. */
export async function readMessage(stream) {
  if (await stream.more()) return readBody(stream, await stream.int());
}
