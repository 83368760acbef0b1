// The data streams of MoQT draft 18. Both kinds yield {group, id, payload,
// properties} for an object, and {group, id} for the place where a group ends.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-streams

import { Cursor, Violation } from "./wire.js";

export const FETCH_STREAM = 0x5;
export const PADDING_STREAM = 0x132b3e28;

const MAX_PAYLOAD = 16 << 20;
const MAX_PROPERTIES = 64 << 10;

const Header = { properties: 0x01, idMode: 0x06, idPresent: 0x04, endOfGroup: 0x08, subgroup: 0x10, defaultPriority: 0x20 };
const Status = { normal: 0x0, endOfGroup: 0x3, endOfTrack: 0x4 };
const Flag = { subgroup: 0x03, object: 0x04, group: 0x08, priority: 0x10, properties: 0x20, datagram: 0x40 };
const ENDS_OF_RANGES = [0x8c, 0x10c];

export const isSubgroup = (type) => type < 0x80 && (type & Header.subgroup) !== 0 && (type & Header.idMode) !== Header.idMode;

async function readSized(stream, limit) {
  const size = await stream.int();
  if (size > limit) throw new RangeError(`a part of an object has ${size} bytes, and the limit is ${limit}`);
  return stream.bytes(size);
}

/** Only the first few numeric properties are of use. Dropping the rest keeps an object's weight in its payload. */
const isKept = ([type]) => type <= 0x10 && type % 2 === 0;

async function readProperties(stream, present) {
  return new Map(present ? [...new Cursor(await readSized(stream, MAX_PROPERTIES)).pairs()].filter(isKept) : []);
}

/** subgroupObjects reads a subgroup's stream from after its track alias. */
export async function* subgroupObjects(stream, type) {
  const group = await stream.big();
  if (type & Header.idPresent) await stream.big();
  if (!(type & Header.defaultPriority)) await stream.bytes(1);
  let id = -1;
  while (await stream.more()) {
    id += (await stream.int()) + 1;
    const properties = await readProperties(stream, type & Header.properties);
    const payload = await readSized(stream, MAX_PAYLOAD);
    const status = payload.length > 0 ? Status.normal : await stream.int();
    if (status === Status.normal) yield { group, id, payload, properties };
    else if (status === Status.endOfGroup || status === Status.endOfTrack) return yield { group, id };
    else throw new Violation(`an object has the status ${status}`);
  }
  if (type & Header.endOfGroup && id >= 0) yield { group, id: id + 1 };
}

/** fetchedObjects reads an ascending fetch's stream from after its request ID. */
export async function* fetchedObjects(stream) {
  let group = -1n; // so that the first delta is the ID itself
  let id;
  while (await stream.more()) {
    const flags = await stream.int();
    if (ENDS_OF_RANGES.includes(flags)) {
      group = await stream.big();
      id = await stream.int();
      await readSized(stream, 0);
      continue;
    }
    if (flags >= 0x80 || (id === undefined && !(flags & Flag.group && flags & Flag.object))) {
      throw new Violation(`a fetched object has the flags ${flags}`);
    }
    if (flags & Flag.group) group += (await stream.big()) + 1n;
    if (!(flags & Flag.datagram) && (flags & Flag.subgroup) === Flag.subgroup) await stream.big();
    if (flags & Flag.object) id = (flags & Flag.group ? 0 : id) + (await stream.int());
    else id++;
    if (flags & Flag.priority) await stream.bytes(1);
    const properties = await readProperties(stream, flags & Flag.properties);
    yield { group, id, properties, payload: await readSized(stream, MAX_PAYLOAD) };
  }
}
