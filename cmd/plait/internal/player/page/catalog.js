// Reads a catalog of the MOQT Streaming Format, and chooses what to play of it.
// https://moq-wg.github.io/msf/draft-ietf-moq-msf.html#name-catalog

import { Notice } from "./notices.js";

const MAX_SIZE = 1 << 20;
const ROLES = ["video", "audio"];

/**
 * parseCatalog returns whether the broadcast is complete, the first video and the
 * first audio track that this browser plays, and a track of each role that has none.
 */
export function parseCatalog(payload) {
  try {
    if (payload.length > MAX_SIZE) throw new RangeError("it is over 1 MiB");
    const catalog = JSON.parse(new TextDecoder().decode(payload));
    if (!Array.isArray(catalog?.tracks)) throw new TypeError("it has no list of tracks");
    const choice = { complete: catalog.isComplete === true, tracks: [], unsupported: [] };
    for (const role of ROLES) {
      const entries = catalog.tracks.filter((entry) => roleOf(entry) === role);
      const playable = entries.find((entry) => MediaSource.isTypeSupported(typeOf(entry, role)));
      if (playable) choice.tracks.push(describe(playable, role, catalog));
      else if (entries.length > 0) choice.unsupported.push({ role, codec: `${entries[0].codec}` });
    }
    return choice;
  } catch (error) {
    throw new Notice("badCatalog", error.message);
  }
}

const roleOf = (entry) => entry.role ?? (entry.width ? "video" : entry.samplerate ? "audio" : undefined);

/** typeOf returns the media type that a track is played as. Bare frames get a container here. */
function typeOf({ packaging, codec }, role) {
  if (packaging === "cmaf") return `${role}/mp4; codecs="${codec}"`;
  if (packaging === "loc" && /^vp0?[89]/.test(codec)) return `video/webm; codecs="${codec}"`;
  return "";
}

function describe(entry, role, { initDataList }) {
  const init = entry.initData ?? initDataList?.find(({ id }) => id === entry.initRef)?.data;
  if (typeof entry.name !== "string") throw new TypeError(`its ${role} track has no name`);
  if (entry.packaging === "cmaf" && !atob(init ?? "")) throw new TypeError(`its ${role} track has no initialization data`);
  const count = (value) => (Number.isSafeInteger(value) && value > 0 ? value : undefined);
  return {
    role,
    init,
    name: entry.name,
    packaging: entry.packaging,
    codec: `${entry.codec}`,
    type: typeOf(entry, role),
    width: count(entry.width),
    height: count(entry.height),
    timescale: count(entry.timescale),
    firstGroup: count(entry.plaitFirstGroup),
  };
}
