import { printable } from '../telemetry/printable.ts';

/** Shows one line in place of the last. Empty text takes it away. */
export type Progress = (text: string) => void;

/** It writes only to a terminal, so that logs and pipes stay clean. */
export function progressOn(stream: { isTTY?: boolean; columns?: number; write(text: string): unknown }): Progress {
  let shown = '';
  return (text) => {
    // A line that wraps could not be erased.
    const line = printable(text).slice(0, (stream.columns || 80) - 1);
    if (stream.isTTY && line !== shown) stream.write(`\r\u001b[K${line}`);
    shown = line;
  };
}
