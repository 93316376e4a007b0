export type LogFields = Record<string, string | number | boolean | undefined>;

/** Messages are fixed text; anything that comes from a cluster goes in a field. */
export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}
