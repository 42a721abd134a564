import { maxPace, Pace } from "./pace.js";

/** How far past its last state an object that changes in each step is carried, in milliseconds. */
const maxExtrapolation = 50;
/** For how long after its last change a server goes on telling of each tick. */
const trail = 150;
/** How far back a track reaches from its last state, and in how many states at most, whatever times a server tells. */
const reach = 1000 + maxPace;
const maxStates = 256;
const maxCuts = 16;

/** How far the server is known to have come. */
export interface Known {
  /** The time of the latest tick that any message has told of. */
  readonly heard: number;
  /** That of the latest of which every change has arrived. */
  readonly through: number;
}

interface Sample<State> {
  readonly time: number;
  readonly state: State;
  /** Whether it is the one before again, at the end of a rest. */
  readonly repeat: boolean;
}

/**
 * Holds an object's recent states, and finds the two around any moment. It keeps to the rules by which the server
 * rewinds, under "Interpolating" in docs/wire-motion.md. An object at rest adds no states.
 */
export class Track<State> {
  readonly pace: Pace;
  readonly #samples: Sample<State>[] = [];
  /** The times of teleports. */
  #cuts: number[] = [];
  /** Whether the last state came between two ticks, so that its time is the next one's, as near as is known. */
  #guessed = false;

  constructor(step: number) {
    this.pace = new Pace(step);
  }

  get length(): number {
    return this.#samples.length;
  }

  get start(): number {
    return this.#samples[0]?.time ?? 0;
  }

  /** Takes the state that the object has had since a time, and what was known until then. */
  add(state: State, at: number, before: Known): void {
    const samples = this.#samples;
    const last = samples.at(-1);
    let time = at;
    if (last && this.#guessed && at < last.time + this.pace.step / 2) {
      time = last.time;
      samples.pop();
    } else if (last) {
      this.#guessed = at <= last.time;
      time = this.#guessed ? last.time + this.pace.step : this.#backdate(last.time, at, before);
      if (!this.#guessed) this.#bridge(last, time, before);
    }
    samples.push({ time, state, repeat: false });
    while (samples.length > maxStates || (samples[2]?.time ?? time) < time - reach) samples.shift();
  }

  /** If a slow object's update was lost and sent again, it bears the later time, though the state is the one that was due. */
  #backdate(last: number, next: number, before: Known): number {
    const { step, interval, slow } = this.pace;
    const due = last + interval;
    const lost = slow && before.through < due && before.heard > before.through;
    return lost && next > due + 1.5 * step && next < due + interval - step / 2 ? due : next;
  }

  /** Between two states, either updates were lost or the object rested. If it did, the last is repeated where it started again. */
  #bridge(last: Sample<State>, next: number, before: Known): void {
    const gap = next - last.time;
    const still = before.through > last.time + this.pace.step / 2;
    this.pace.observe(next, gap, still);
    const { step, interval, slow } = this.pace;
    if (gap <= 1.5 * interval) return;
    const repeatAt = (time: number) => this.#samples.push({ time, state: last.state, repeat: true });
    const justBefore = next - 2.5 * step;
    if (slow) {
      if (gap > 2.5 * interval || before.through > last.time + interval + step) repeatAt(next - interval);
    } else if (still) {
      // If it was known to stand until just before, the first update of the movement may have been lost.
      repeatAt(before.through > justBefore ? Math.min(next - interval, before.through) : next - interval);
    } else if (gap > maxPace || (gap > 4 * step && before.heard > justBefore)) {
      repeatAt(next - interval);
    }
  }

  /** Says that the object teleported at a time, and returns whether that is news. */
  cut(at: number): boolean {
    if (this.#cuts.includes(at)) return false;
    this.#cuts = [...this.#cuts.slice(1 - maxCuts), at];
    return true;
  }

  /** Returns the two states to mix for a time of the timeline, and how far to go from the first to the second. */
  locate(shown: number, known: Known): [from: State, to: State, fraction: number] | undefined {
    const samples = this.#samples;
    const { step, interval } = this.pace;
    let at = shown - this.pace.lag(shown);
    let index = Math.max(
      samples.findLastIndex(({ time }) => time <= at),
      0,
    );
    const latest = samples[index];
    if (!latest) return undefined;
    if (index === samples.length - 1 && !this.#stopped(latest.time, known)) {
      index--;
      at = Math.min(at, latest.time + Math.max(interval, Math.min(2 * step, maxExtrapolation)));
    }
    const [from, to] = [samples[index], samples[index + 1]];
    if (!from || !to || at <= latest.time) return [latest.state, latest.state, 0];
    // The teleport's own update may have been lost, so that a rest seemed longer. A state's time may be a guess.
    const since = ((from.repeat && samples[index - 1]) || from).time + step / 2;
    const cut = this.#cuts.find((time) => time > since && time <= to.time + step / 2);
    if (cut === undefined) return [from.state, to.state, (at - from.time) / (to.time - from.time)];
    const { state } = at < cut ? from : to;
    return [state, state, 0];
  }

  /** Returns whether the object's next change would have come by now, had there been one. */
  #stopped(last: number, known: Known): boolean {
    const { step, interval, slow } = this.pace;
    const due = last + interval - step / 2;
    if (!slow) return known.heard >= due;
    return known.through >= due || (interval > trail && known.through === known.heard);
  }
}
