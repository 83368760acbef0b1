// Keeps a video element just behind the newest media that it has. Times are in seconds.

// The cushion is the distance that is aimed at. Each stall widens it, and it
// narrows again by a second in every hundred that play.
const MIN_CUSHION = 0.4;
const MAX_CUSHION = 3;
const WIDENING = 1.5;
const NARROWING = 0.01;

// An excess up to DRIFT is left, and one up to LEAP is played off at HASTE.
const DRIFT = 0.3;
const LEAP = 1.5;
const HASTE = 1.06;

const BETWEEN_LEAPS = 3;

/** An element rounds the times that it is given. */
const ROUNDING = 0.001;

const seconds = () => performance.now() / 1000;

export class LiveEdge {
  started = false;

  #video;
  #cushion = MIN_CUSHION;
  #leapt = 0;
  // A leap decodes from a keyframe while the edge moves on. On a slow machine, or
  // far into a group, that alone would call for the next leap.
  #leapCost = 0;
  #steered = 0;

  constructor(video, signal) {
    this.#video = video;
    const stalled = () => {
      if (!video.seeking && this.behind < this.#cushion) this.#cushion = Math.min(this.#cushion * WIDENING, MAX_CUSHION);
    };
    video.addEventListener("waiting", stalled, { signal });
    video.addEventListener("seeking", () => (this.#leapt = seconds()), { signal });
    video.addEventListener("seeked", () => (this.#leapCost = seconds() - this.#leapt), { signal });
  }

  /** behind is how far the picture lags the newest media. */
  get behind() {
    const { buffered, currentTime } = this.#video;
    return buffered.length > 0 ? Math.max(buffered.end(buffered.length - 1) - currentTime, 0) : 0;
  }

  /** steer is called several times a second. complete says that no more media will come. */
  steer(complete) {
    const video = this.#video;
    const { buffered } = video;
    if (buffered.length === 0 || (this.started && video.paused)) return;
    const now = seconds();
    const [start, end] = [buffered.start(buffered.length - 1), buffered.end(buffered.length - 1)];
    const excess = this.behind - this.#cushion;
    const stranded = video.currentTime < start - ROUNDING && video.readyState < video.HAVE_FUTURE_DATA;
    const late = excess > LEAP + this.#leapCost && !video.seeking && now - this.#leapt > BETWEEN_LEAPS + 3 * this.#leapCost;

    if (!this.started || stranded || late) {
      // Media with many holes never has a whole cushion in one piece.
      if (end - start < MIN_CUSHION && buffered.length === 1 && !complete) return;
      video.currentTime = Math.max(start, end - this.#cushion);
      this.#leapt = now;
      this.started = true;
    } else {
      if (excess > DRIFT) video.playbackRate = HASTE;
      else if (excess < -this.#cushion / 2 && !complete) video.playbackRate = 1 / HASTE;
      else if (excess > 0 !== video.playbackRate > 1) video.playbackRate = 1;
      this.#cushion = Math.max(this.#cushion - NARROWING * (now - this.#steered), MIN_CUSHION);
    }
    this.#steered = now;
  }
}
