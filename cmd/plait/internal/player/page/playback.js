// Plays a broadcast's tracks once, from their newest keyframe, by Media Source Extensions.

import { LiveEdge } from "./edge.js";
import { Feed } from "./feed.js";
import { Notice, checkEnd } from "./notices.js";
import { onAbort, scoped, sleep } from "./tasks.js";

const PRIORITY = { audio: 1, video: 2 };

// In ms.
const TICK = 100;
const SILENCE = 4000;
const PLAY_OUT = 5000;

/** SilentAudio ends a playback whose audio has stopped, since a video element waits for all its tracks. */
export class SilentAudio extends Error {}

/** play returns when the tracks have ended, and have been played to their end. */
export function play({ session, namespace, stage }, tracks, outer) {
  return scoped(outer, async (signal) => {
    const { video } = stage;
    const source = await attach(video, signal);
    const { promise: failure, reject } = Promise.withResolvers();
    const fail = (error) => reject(new Notice("undecodable", video.error?.message || error?.message));
    video.addEventListener("error", () => fail(), { signal });

    // Every buffer must exist before any gets data.
    const buffers = tracks.map((track) => source.addSourceBuffer(track.type));
    const feeds = tracks.map((track, i) => new Feed(track, buffers[i], fail));
    onAbort(signal, () => feeds.forEach((feed) => feed.stop()));
    let ended = 0;
    const receiving = tracks.map(async ({ name, role }, i) => {
      checkEnd(await session.subscribe({ namespace, name, priority: PRIORITY[role] }, feeds[i], signal));
      feeds[i].end();
      ended++;
    });
    Promise.all(receiving).catch(reject);

    const edge = new LiveEdge(video, signal);
    const steer = (complete) => {
      const { started } = edge;
      edge.steer(complete);
      if (edge.started && !started) stage.start();
    };
    const playing = async () => {
      for (; !signal.aborted && !(ended === feeds.length && feeds.every((feed) => feed.idle)); await sleep(TICK, signal)) {
        if (feeds.every((feed) => feed.ready)) steer(false);
        const quiet = feeds.map((feed) => performance.now() - feed.heard);
        if (quiet[1] > SILENCE && quiet[0] < SILENCE / 4) throw new SilentAudio();
        if (quiet[0] > SILENCE) stage.tell(new Notice("stalled"));
        else if (edge.started) stage.showPlaying(tracks, edge.behind);
      }
      signal.throwIfAborted();
      source.endOfStream();
      steer(true);
      for (let left = PLAY_OUT; left > 0 && !video.paused && !signal.aborted; left -= TICK) await sleep(TICK, signal);
    };
    await Promise.race([playing(), failure]);
  });
}

/** attach gives the element a new, empty source. */
async function attach(video, signal) {
  signal.throwIfAborted();
  const source = new MediaSource();
  const url = URL.createObjectURL(source);
  video.src = url;
  await new Promise((resolve) => {
    source.addEventListener("sourceopen", resolve, { signal });
    onAbort(signal, resolve);
  });
  URL.revokeObjectURL(url);
  signal.throwIfAborted();
  source.duration = Infinity;
  return source;
}
