// Prometheus' remote-write format, the only way to give VictoriaMetrics the marker with which a scrape ends a series.
import type { Labels } from './cases.ts';

export interface Series {
  labels: Labels;
  samples: { milliseconds: number; value: number | 'stale' }[];
}

const STALE = 0x7ff0000000000002n;

const varint = (n: number): number[] => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (tag: number, bytes: number[]) => [(tag << 3) | 2, ...varint(bytes.length), ...bytes];
const text = (tag: number, value: string) => field(tag, [...Buffer.from(value)]);

function sample({ milliseconds, value }: Series['samples'][number]) {
  const double = Buffer.alloc(8);
  if (value === 'stale') double.writeBigUInt64LE(STALE);
  else double.writeDoubleLE(value);
  return field(2, [0x09, ...double, 0x10, ...varint(milliseconds)]);
}

export function remoteWrite(series: Series[]) {
  const message = series.flatMap(({ labels, samples }) =>
    field(1, [
      ...Object.entries(labels).flatMap(([name, value]) => field(1, [...text(1, name), ...text(2, value)])),
      ...samples.flatMap(sample),
    ]),
  );
  // Snappy, as one literal.
  const length = Buffer.alloc(4);
  length.writeUInt32LE(message.length - 1);
  return Uint8Array.from([...varint(message.length), 0xfc, ...length, ...message]);
}
