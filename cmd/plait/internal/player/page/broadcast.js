// Follows a broadcast's catalog, and plays what it describes: through the
// broadcast's end, its publisher's restarts and errors of playback.

import { parseCatalog } from "./catalog.js";
import { Notice, RequestCode, aboutBroadcast, checkEnd } from "./notices.js";
import { SilentAudio, play } from "./playback.js";
import { Refusal } from "./session.js";
import { Backoff, onAbort, scoped, within } from "./tasks.js";

/** How long the relay is asked to wait for a publisher, in ms. Then it is asked again. */
const RENDEZVOUS = 20_000;

/** How long the media has to play out once its catalog's track has ended, in ms. */
const LAST_CALL = 12_000;

const refusedWith = (error, ...codes) => error instanceof Refusal && codes.includes(error.code);

/** watch shows a viewing {session, namespace, stage} until the signal is aborted. */
export async function watch(viewing, signal) {
  viewing.stage.tell(new Notice("waiting"));
  let over; // the notice of how the broadcast ended, which stands until it begins again
  await persist(viewing.stage, signal, async () => {
    let begun = false;
    try {
      await scoped(signal, (scope) => followCatalog(viewing, () => (begun = true), scope));
      over = new Notice("ended");
    } catch (error) {
      if (begun) over = aboutBroadcast(error);
      else if (!over) throw refusedWith(error, RequestCode.doesNotExist) ? new Notice("noCatalog") : error;
    }
    throw over;
  });
}

/** persist repeats an attempt until it succeeds, and says why it fails. */
async function persist(stage, signal, attempt) {
  for (const backoff = new Backoff(); !signal.aborted; await backoff.wait(signal)) {
    try {
      return await attempt();
    } catch (error) {
      // A subscription's cancellation can be overtaken by the next one.
      if (signal.aborted || refusedWith(error, RequestCode.timeout, RequestCode.duplicate)) continue;
      const notice = aboutBroadcast(error);
      stage.tell(notice);
      if (notice.needsToken) return;
    }
  }
}

/** followCatalog starts the playing anew whenever a catalog changes what is to be played. */
async function followCatalog(viewing, onCatalog, signal) {
  let newest = -1n;
  let showing;
  onAbort(signal, () => showing?.control.abort());

  const take = ({ group, id, payload }) => {
    if (id !== 0 || !payload || group <= newest) return true; // later objects are deltas, which are not followed
    newest = group;
    onCatalog();
    const catalog = parseCatalog(payload);
    const key = JSON.stringify(catalog);
    if (key !== showing?.key && !(catalog.complete && catalog.tracks.length === 0)) {
      showing?.control.abort();
      const control = new AbortController();
      showing = { key, control, done: show(viewing, catalog, control.signal) };
    }
    return true;
  };
  const track = { namespace: viewing.namespace, name: "catalog", priority: 0, wait: RENDEZVOUS };
  checkEnd(await viewing.session.subscribe(track, { take }, signal));
  await within(LAST_CALL, showing?.done);
}

async function show(viewing, { tracks, unsupported }, signal) {
  const { stage } = viewing;
  if (tracks.length === 0) return stage.tell(unsupported.length > 0 ? new Notice("unsupported", unsupported) : new Notice("noMedia"));
  stage.tell(new Notice("joining"));
  await persist(stage, signal, async () => {
    for (;;) {
      stage.remark(unsupported.length > 0 ? new Notice("unsupported", unsupported) : undefined);
      try {
        await play(viewing, tracks, signal);
        break;
      } catch (error) {
        if (!(error instanceof SilentAudio)) throw error;
      }
      stage.remark(new Notice("silentAudio"));
      if (!(await playUntilAudio(viewing, tracks, signal))) break;
    }
    if (!signal.aborted) stage.tell(new Notice("ended"));
  });
}

/** playUntilAudio plays the video alone, and reports whether the audio has come back before its end. */
function playUntilAudio(viewing, [video, audio], outer) {
  return scoped(outer, (signal) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    let live = false;
    const sink = { joined: () => (live = true), take: ({ payload }) => (live && payload && resolve(true), true) };
    viewing.session.subscribe({ namespace: viewing.namespace, name: audio.name, priority: 1 }, sink, signal).catch(() => {}); // it stays away
    play(viewing, [video], signal).then(() => resolve(false), reject);
    return promise;
  });
}
