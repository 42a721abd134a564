import { type Integer, MalformedError } from "../bytes.js";
import { cost } from "./budget.js";
import type { Description } from "./description.js";
import { misfit, type Shape, type Sink, type Source } from "./shape.js";

/** Rounds a half away from zero, as Go does, where Math.round takes it up. */
export function round(x: number): number {
  return Math.sign(x) * Math.round(Math.abs(x));
}

export function clamp(x: number, least: number, most: number): number {
  return Math.min(Math.max(x, least), most);
}

function widthOf(described: Description, widths: number[]): number {
  const bits = described.number("bits");
  if (!widths.includes(bits)) throw new MalformedError(`a number has ${bits} bits`);
  return bits;
}

export function integerShape(described: Description, signed: boolean): Shape {
  const bits = widthOf(described, [8, 16, 32, 64]);
  const limit = 2 ** (signed ? bits - 1 : bits);
  const check = (value: unknown): Integer => {
    if (typeof value === "bigint" || (typeof value === "number" && Number.isInteger(value))) {
      if (value < limit && value >= (signed ? -limit : 0)) return value;
    }
    throw misfit(value, `${signed ? "an int" : "a uint"}${bits}`);
  };
  return {
    cost: cost.scalar,
    zero: () => 0,
    read(source) {
      if (bits === 8) return signed ? (source.bits(8) << 24) >> 24 : source.bits(8);
      return signed ? source.signed() : source.varint();
    },
    write(sink, value) {
      if (bits === 8) sink.bits(Number(check(value)) & 0xff, 8);
      else if (signed) sink.signed(check(value));
      else sink.varint(check(value));
    },
  };
}

/** Returns the shape of a float. One that Go holds in a float32 is rounded to that, on its way in and on its way out. */
function shapeOfFloat(
  float32: boolean,
  read: (source: Source) => number,
  write: (sink: Sink, x: number) => void,
): Shape {
  return {
    cost: cost.scalar,
    zero: () => 0,
    read: float32 ? (source) => Math.fround(read(source)) : read,
    write(sink, value) {
      if (typeof value !== "number") throw misfit(value, "a number");
      write(sink, float32 ? Math.fround(value) : value);
    },
  };
}

export function floatShape(described: Description): Shape {
  const float32 = widthOf(described, [32, 64]) === 32;
  return shapeOfFloat(
    false,
    (source) => (float32 ? source.float32() : source.float64()),
    (sink, x) => (float32 ? sink.float32(x) : sink.float64(x)),
  );
}

export function quantisedShape(described: Description): Shape {
  const step = described.number("step");
  if (!(step > 0)) throw new MalformedError(`a float has the step ${step}`);
  const bits = described.whole("bits", 0, 64);
  const low = described.number("low");
  const high = described.number("high");
  const perUnit = 1 / step;
  // 35 * 0.01 is 0.35000000000000003, while 35 / 100 is the 0.35 that was written.
  const divides = Number.isInteger(perUnit);
  const fromSteps = (steps: number) => (divides ? steps / perUnit : steps * step);
  if (bits > 0) {
    return shapeOfFloat(
      described.flag("float32"),
      (source) => fromSteps(Math.min(low + source.bits(bits), high)),
      (sink, x) => sink.bits(clamp(round(x / step) || 0, low, high) - low, bits),
    );
  }
  return shapeOfFloat(
    described.flag("float32"),
    (source) => (source.bit() ? source.float64() : fromSteps(Number(source.signed()))),
    (sink, x) => {
      const steps = round(x / step);
      sink.bit(!Number.isSafeInteger(steps));
      if (Number.isSafeInteger(steps)) sink.signed(steps);
      else sink.float64(x);
    },
  );
}

export function angleShape(described: Description): Shape {
  const bits = described.whole("bits", 2, 24);
  const steps = 1 << bits;
  const turn = 2 * Math.PI;
  return shapeOfFloat(
    described.flag("float32"),
    (source) => (((source.bits(bits) << (32 - bits)) >> (32 - bits)) / steps) * turn,
    (sink, radians) => sink.bits(round(((radians / turn) % 1) * steps) & (steps - 1), bits),
  );
}
