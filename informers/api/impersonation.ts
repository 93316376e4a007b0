import type { Headers } from './endpoint.ts';
import type { Section } from './kubeconfig.ts';

/** The server lowers a header's name and then undoes this escaping. */
const headerName = (key: string): string =>
  encodeURIComponent(key)
    .replace(/[()]/g, (bracket) => `%${bracket.charCodeAt(0).toString(16)}`)
    .toLowerCase();

/** The headers for a user's `as`, `as-uid`, `as-groups` and `as-user-extra`. */
export function impersonationOf(user: Section): Headers {
  const headers: Record<string, string[]> = {};
  const add = (name: string, values: (string | undefined)[]): void => {
    for (const value of values.filter((value) => value !== undefined)) {
      if (/\p{Cc}/u.test(value)) throw user.fault('has a control character in a name to impersonate');
      // Node.js sends each character of a header as one byte, and the server reads UTF-8.
      (headers[name] ??= []).push(Buffer.from(value.trim()).toString('latin1'));
    }
  };
  add('Impersonate-User', [user.text('as')]);
  add('Impersonate-Uid', [user.text('as-uid')]);
  add('Impersonate-Group', user.texts('as-groups'));
  const extra = user.section('as-user-extra');
  for (const key of extra.keys) add(`Impersonate-Extra-${headerName(key)}`, extra.texts(key));
  if (!user.has('as') && Object.keys(headers).length > 0)
    throw user.fault('has as-uid, as-groups or as-user-extra, but no "as"');
  return headers;
}
