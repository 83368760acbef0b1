// The picture, the notice that covers it, and the caption below.

import { toText, visible } from "./names.js";

const byID = (id) => document.getElementById(id);

/** write leaves equal text alone, which screen readers would announce again. */
function write(id, text) {
  if (byID(id).textContent !== text) byID(id).textContent = text;
}

export class Stage {
  video = byID("video");

  #onNeedsToken;
  #described = 0;

  constructor(onNeedsToken) {
    this.#onNeedsToken = onNeedsToken;
    byID("unmute").addEventListener("click", () => {
      this.video.muted = false;
      this.video.focus();
    });
    byID("copy").addEventListener("click", () => this.#copyLink());
  }

  /** choose clears the stage for a broadcast, or for none. */
  choose(namespace) {
    this.video.removeAttribute("src");
    this.video.load();
    const name = namespace ? toText(namespace) : "";
    write("name", name);
    document.title = name ? `${name} · Plait` : "Plait";
    byID("caption").hidden = !namespace;
    this.remark();
  }

  /** tell covers the picture with a notice. */
  tell(notice) {
    byID("stage").dataset.mood = notice.mood;
    write("title", notice.title);
    write("text", notice.text);
    write("facts", "");
    this.video.controls = false;
    byID("unmute").hidden = true;
    if (notice.needsToken) this.#onNeedsToken();
  }

  /** remark puts a notice, or none, below a picture that plays in spite of it. */
  remark(notice) {
    write("remark", notice?.text ?? "");
  }

  /** start plays with sound if the browser allows that, and else without. */
  async start() {
    try {
      await this.video.play();
    } catch (error) {
      if (error.name !== "NotAllowedError" || this.video.muted) return; // the controls are there
      this.video.muted = true;
      await this.start();
    }
  }

  /** showPlaying uncovers the picture. behind is in seconds. */
  showPlaying(tracks, behind) {
    const { video } = this;
    const covered = byID("stage").dataset.mood !== "playing";
    byID("unmute").hidden = !video.muted || !tracks.some(({ role }) => role === "audio");
    if (!covered && performance.now() - this.#described < 1000) return;
    this.#described = performance.now();
    byID("stage").dataset.mood = "playing";
    video.controls = true;
    write("title", "");
    write("text", "");
    const size = tracks[0].role === "audio" ? "Audio only" : video.videoWidth && `${video.videoWidth}×${video.videoHeight}`;
    const facts = [size, ...tracks.map(({ codec }) => visible(codec)), video.paused ? "paused" : `${behind.toFixed(1)}\u00a0s\u00a0buffered`];
    write("facts", facts.filter(Boolean).join(" · "));
  }

  async #copyLink() {
    try {
      await navigator.clipboard.writeText(location.href);
      write("copy", "Copied");
    } catch {
      write("copy", "Copy it from the address bar");
    }
    setTimeout(() => write("copy", "Copy link"), 2000);
  }
}
