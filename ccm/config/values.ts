// The types of values, for flags and config alike. Each is read from the text that was written, so that `1.10` or `no`
// stays itself where text is wanted. A type's description is its placeholder in the help, and the rest of its
// metadata is JSON Schema for the charts, where YAML has already given a value its type.
import { isIP } from 'node:net';
import { getCiphers } from 'node:tls';
import * as z from 'zod';
import { isCIDR } from '../../providers/address.ts';
import { isLabelKey, isLabelValue, isNamespace } from '../../providers/names.ts';
import type { Address } from '../telemetry/http.ts';
import { parseDuration } from './duration.ts';
import { parseSelector } from './selector.ts';

export type Value<T> = z.ZodType<T, string>;

/** Text that `read` turns into a value, or into `undefined` if it is not `expected`. */
export function scalar<T>(expected: string, read: (text: string) => T | undefined): Value<T> {
  return z.string({ error: `expected ${expected}` }).transform((text, context) => {
    const value = read(text);
    if (value !== undefined) return value;
    context.addIssue({ code: 'custom', message: `expected ${expected}, got ${JSON.stringify(text.slice(0, 80))}` });
    return z.NEVER;
  });
}

export const textThat = (expected: string, test: (text: string) => boolean): Value<string> =>
  scalar(expected, (text) => (test(text) ? text : undefined));

export const oneOf = <T extends string>(...choices: T[]): Value<T> =>
  scalar(choices.join(' or '), (text) => choices.find((choice) => choice === text)).meta({
    description: choices.join('|'),
    enum: choices,
  });

export const integer = (least: number, most: number): Value<number> =>
  scalar(`a whole number from ${least} to ${most}`, (text) =>
    /^-?\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined,
  ).meta({ description: 'n', type: 'integer', minimum: least, maximum: most });

export const listOf = <T>(item: Value<T>): z.ZodArray<Value<T>> =>
  z.array(item, { error: 'expected a list, such as [a, b]' });

/** A flag's list, which Go reads as a line of CSV. A repeated one adds up. */
export const commaList = <T>(item: Value<T>): Value<T[]> =>
  z
    .string()
    .transform((text) => text.split(',').flatMap((each) => each.replace(/^"(.*)"$/, '$1') || []))
    .pipe(z.array(item))
    .describe('list');

export const section = <S extends z.ZodRawShape>(shape: S): z.ZodObject<S> =>
  z.object(shape, { error: 'expected a section of keys and values' });

const boolean = (yes: RegExp, no: RegExp): Value<boolean> =>
  scalar('true or false', (text) => (yes.test(text) ? true : no.test(text) ? false : undefined));
/** By the words of Go's flags. It needs no value. */
export const bool = boolean(/^(1|t|true)$/i, /^(0|f|false)$/i).describe('bool');
/** By the words of YAML 1.1, which the Go controller reads. */
export const flag = boolean(/^(true|yes|on|y)$/i, /^(false|no|off|n)$/i).meta({ type: 'boolean' });

export const NAMESPACE_PATTERN = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';
export const NAME_PATTERN = '[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?';
export const KEY_PATTERN = `([-.a-z0-9]+/)?${NAME_PATTERN}`;

export const name = z.string();
export const path = z.string().describe('path');
export const namespace = textThat('the name of a namespace', (text) => text === '' || isNamespace(text)).meta({
  pattern: `^(${NAMESPACE_PATTERN})?$`,
});
export const labelValue = textThat(
  'a label value: at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end',
  isLabelValue,
).meta({ pattern: `^(${NAME_PATTERN})?$` });
export const labels = (value: Value<string>): z.ZodRecord<z.ZodString, Value<string>> =>
  z.record(
    z
      .string()
      .refine(isLabelKey)
      .meta({ pattern: `^${KEY_PATTERN}$` }),
    value,
    {
      error: ({ code }) => (code === 'invalid_key' ? 'not a valid label key' : 'expected a map of labels'),
    },
  );
export const keyPatterns = listOf(
  textThat('a key, prefix/* or *', (text) => text === '*' || isLabelKey(text.replace(/\/\*$/, '/x'))).meta({
    pattern: `^([-.a-z0-9]+/)?(${NAME_PATTERN}|\\*)$`,
  }),
);
export const cidrs = listOf(
  textThat('a CIDR, such as 192.0.2.0/24', isCIDR).meta({ pattern: '^[0-9A-Fa-f:.]+/[0-9]{1,3}$' }),
);
export const ip = textThat('an IP address', (text) => isIP(text) !== 0).describe('ip');
export const url = textThat('an http or https URL', (text) =>
  /^https?:$/.test(URL.parse(text.includes('://') ? text : `https://${text}`)?.protocol ?? ''),
).describe('url');
export const decimal = scalar('a number', (text) =>
  /^\S+$/.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined,
).describe('n');
export const duration = scalar('a duration with a unit, such as 500ms, 30s or 1m30s', parseDuration).meta({
  description: 'duration',
  // Only 0 may go without a unit.
  type: ['string', 'integer'],
  minimum: 0,
  maximum: 0,
  pattern: '^(0|([0-9]+(\\.[0-9]+)?(ns|us|ms|s|m|h))+)$',
});
export const selector = scalar('a label selector, such as shard=a or "shard in (a,b),!skip"', parseSelector).describe(
  'selector',
);

/** Bytes, in Kubernetes' spelling. */
export const memory = scalar('an amount of memory, such as 64Mi or 1Gi', (text) => {
  const [, amount, unit = ''] = /^(\d+\.?\d*|\.\d+)([kMG]|[KMG]i)?$/.exec(text) ?? [];
  const power = ['', 'K', 'M', 'G'].indexOf(unit.charAt(0).toUpperCase());
  return amount === undefined ? undefined : Math.round(Number(amount) * (unit.endsWith('i') ? 1024 : 1000) ** power);
});

/** A bare `0` means off, as it does for other controllers. */
export const address = scalar('host:port or :port', (text): Address | 'off' | undefined => {
  if (text === '0' || text === 'off') return 'off';
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d+)$/.exec(text) ?? [];
  return Number(port) <= 65_535 ? { host: bracketed ?? (plain || undefined), port: Number(port) } : undefined;
}).describe('host:port');

/** Each entry of `known` holds one controller's names, its usual one first. */
export const controllers = (known: readonly (readonly string[])[]): Value<string[]> =>
  commaList(
    textThat(
      `*, name or -name, of ${known.map(([usual]) => usual).join(', ')}`,
      (entry) => entry === '*' || known.flat().includes(entry.replace(/^-/, '')),
    ),
  );

/** From Go's name to OpenSSL's. A suite too weak for OpenSSL to have gets an empty one. */
export const cipherSuite = scalar('a cipher suite, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256', (suite) => {
  // Those of TLS 1.3 cannot be chosen in Go either.
  if (/^TLS_(AES_\d+_GCM|CHACHA20_POLY1305)_SHA\d+$/.test(suite) || /^TLS_\w+_WITH_(RC4|3DES)_/.test(suite)) return '';
  const known = suite
    .replace(/^TLS_(RSA_WITH_)?|WITH_|CBC_/g, '')
    .replace('AES_', 'AES')
    .replace('POLY1305_SHA256', 'POLY1305')
    .replaceAll('_', '-');
  return suite.startsWith('TLS_') && getCiphers().includes(known.toLowerCase()) ? known : undefined;
});
