/** How the floats of a smooth field go from one state to the next. */
export type Curve = "linear" | "angle" | "quaternion";

export function isCurve(tag: string): tag is Curve {
  return tag === "linear" || tag === "angle" || tag === "quaternion";
}

const turn = 2 * Math.PI;

/** Returns the way from a to b, which for an angle is the short one. */
export function difference(curve: Curve, a: number, b: number): number {
  const way = b - a;
  return curve === "angle" ? way - turn * Math.round(way / turn) : way;
}

/** Returns the floats that are the fraction t of the way from a to b. Past 1, it extrapolates. */
export function mix(curve: Curve, a: readonly number[], b: readonly number[], t: number): readonly number[] {
  if (t === 0) return a;
  if (curve === "quaternion") return mapQuaternions(a, (q, first) => slerp(q, b.slice(first, first + 4), t));
  return a.map((x, i) => (x === b[i] ? x : x + difference(curve, x, b[i] ?? x) * t)); // so that an infinity stays one
}

/** Goes through floats four at a time. */
export function mapQuaternions(floats: readonly number[], change: (q: number[], first: number) => number[]): number[] {
  const changed: number[] = [];
  for (let first = 0; first < floats.length; first += 4) changed.push(...change(floats.slice(first, first + 4), first));
  return changed;
}

function dot(a: number[], b: number[]): number {
  return a.reduce((sum, x, i) => sum + x * (b[i] ?? 0), 0);
}

export function normalised(q: number[]): number[] {
  const length = Math.sqrt(dot(q, q));
  return length > 0 ? q.map((x) => x / length) : q;
}

/** Returns q or -q, which are one rotation: whichever is nearer to the other. */
export function nearer(q: number[], other: number[]): number[] {
  return dot(q, other) < 0 ? q.map((x) => -x) : q;
}

/** Turns from a toward b by the short way, at a steady speed. */
function slerp(a: number[], b: number[], t: number): number[] {
  if (a.every((x, i) => x === b[i])) return a;
  const near = nearer(b, a);
  const cos = dot(a, near);
  // Any nearer, and a straight line is as good.
  const weight = (share: number) => (cos < 0.999 ? Math.sin(share * Math.acos(cos)) : share);
  return normalised(a.map((x, i) => x * weight(1 - t) + (near[i] ?? 0) * weight(t)));
}

/** Returns how far apart two sets of floats are, or 0 if that is no number. */
export function distance(a: readonly number[], b: readonly number[]): number {
  const length = Math.sqrt(a.reduce((sum, x, i) => sum + (x - (b[i] ?? x)) ** 2, 0));
  return Number.isFinite(length) ? length : 0;
}
