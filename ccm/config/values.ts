// The types of flag values. Each reader returns `undefined` for text that is not of its type.
import { isIP } from 'node:net';
import { getCiphers } from 'node:tls';
import type { Address } from '../telemetry/http.ts';
import { DURATION_EXAMPLE, parseDuration } from './duration.ts';
import { parseSelector, SELECTOR_EXAMPLE, type Selector } from './selector.ts';

export interface ValueType<T> {
  /** Shown in the help. A `bool` needs no value, and a repeated `list` adds up. */
  placeholder: string;
  expected: string;
  read: (text: string) => T | undefined;
}

export const textThat = (
  placeholder: string,
  expected = '',
  test: (text: string) => boolean = () => true,
): ValueType<string> => ({
  placeholder,
  expected,
  read: (text) => (test(text) ? text : undefined),
});

export const oneOf = <T extends string>(...choices: T[]): ValueType<T> => ({
  placeholder: choices.join('|'),
  expected: choices.join(' or '),
  read: (text) => choices.find((choice) => choice === text),
});

export const integer = (least: number, most: number): ValueType<number> => ({
  placeholder: 'n',
  expected: `a whole number from ${least} to ${most}`,
  read: (text) => (/^-?\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined),
});

export const listOf = (expected: string, readItem: (text: string) => string | undefined): ValueType<string[]> => ({
  placeholder: 'list',
  expected: `a comma-separated list of ${expected}`,
  read(text) {
    const items = (text.match(/[^\s,"]+/g) ?? []).map(readItem);
    return items.every((item) => item !== undefined) ? items : undefined;
  },
});

export const path = textThat('path');
export const duration: ValueType<number> = { placeholder: 'duration', expected: DURATION_EXAMPLE, read: parseDuration };

export const selector: ValueType<Selector> = {
  placeholder: 'selector',
  expected: SELECTOR_EXAMPLE,
  read: parseSelector,
};

export const bool: ValueType<boolean> = {
  placeholder: 'bool',
  expected: 'true or false',
  read: (text) => (/^(1|t|true)$/i.test(text) ? true : /^(0|f|false)$/i.test(text) ? false : undefined),
};

export const decimal: ValueType<number> = {
  placeholder: 'n',
  expected: 'a number',
  read: (text) => (Number.isFinite(Number(text)) ? Number(text) : undefined),
};

export const ip = textThat('ip', 'an IP address', (text) => isIP(text) !== 0);

export const url = textThat('url', 'an http or https URL', (text) =>
  /^https?:$/.test(URL.parse(text.includes('://') ? text : `https://${text}`)?.protocol ?? ''),
);

/** A bare `0` means off, as it does for other controllers. */
export const address: ValueType<Address | 'off'> = {
  placeholder: 'host:port',
  expected: 'host:port or :port',
  read(text) {
    if (text === '0' || text === 'off') return 'off';
    const [, bracketed, plain, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d+)$/.exec(text) ?? [];
    return Number(port) <= 65_535 ? { host: bracketed ?? (plain || undefined), port: Number(port) } : undefined;
  },
};

/** Each entry of `known` holds one controller's names, its usual one first. */
export const controllers = (known: readonly (readonly string[])[]): ValueType<string[]> =>
  listOf(`*, name or -name, of ${known.map(([name]) => name).join(', ')}`, (entry) =>
    entry === '*' || known.flat().includes(entry.replace(/^-/, '')) ? entry : undefined,
  );

/** From Go's names to OpenSSL's. Suites too weak for OpenSSL to have are dropped, as an empty name. */
export const cipherSuites = listOf('cipher suites, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256', (suite) => {
  // Those of TLS 1.3 cannot be chosen in Go either.
  if (/^TLS_(AES_\d+_GCM|CHACHA20_POLY1305)_SHA\d+$/.test(suite) || /^TLS_\w+_WITH_(RC4|3DES)_/.test(suite)) return '';
  const name = suite
    .replace(/^TLS_(RSA_WITH_)?|WITH_|CBC_/g, '')
    .replace('AES_', 'AES')
    .replace('POLY1305_SHA256', 'POLY1305')
    .replaceAll('_', '-');
  return suite.startsWith('TLS_') && getCiphers().includes(name.toLowerCase()) ? name : undefined;
});
