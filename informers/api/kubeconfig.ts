import { yamlDocuments, YamlError } from '../text.ts';

export interface KubeconfigText {
  /** What messages call it: a path, as a rule. */
  origin: string;
  text: string;
}

type Mapping = Record<string, unknown>;

const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isScalar = (value: unknown): value is string | number | boolean =>
  ['string', 'number', 'boolean'].includes(typeof value);
const nameOf = (entry: unknown): string | undefined =>
  isMapping(entry) && isScalar(entry.name) ? String(entry.name) : undefined;
const quote = (name: string): string => JSON.stringify(name.slice(0, 100));

/** One mapping of a kubeconfig. A field is checked when it is read, and no message repeats its value. */
export class Section {
  private readonly fields: Mapping;

  constructor(
    readonly origin: string,
    private readonly label: string,
    fields: unknown,
  ) {
    if (!isMapping(fields ?? {})) throw this.fault('is not a YAML mapping');
    this.fields = (fields ?? {}) as Mapping;
  }

  get keys(): string[] {
    return Object.keys(this.fields);
  }

  /** As it was parsed. */
  raw(key: string): unknown {
    return this.fields[key] ?? undefined;
  }

  /** As for kubectl, a field that is null or empty is not set. */
  has(key: string): boolean {
    const value = this.raw(key) ?? '';
    return Array.isArray(value) ? value.length > 0 : value !== '';
  }

  text(key: string): string | undefined {
    if (!this.has(key)) return undefined;
    const value = this.raw(key);
    if (!isScalar(value)) throw this.wrong(key, 'text');
    return String(value);
  }

  /** kubectl reads YAML 1.1, which has more words for true and false. */
  flag(key: string): boolean {
    const value = this.text(key) ?? 'false';
    if (!/^(true|yes|y|on|false|no|n|off)$/i.test(value)) throw this.wrong(key, 'true or false');
    return /^(true|yes|y|on)$/i.test(value);
  }

  texts(key: string): string[] {
    const items = this.list(key).map((item) => item ?? '');
    if (!items.every(isScalar)) throw this.wrong(key, 'a list of texts');
    return items.map(String);
  }

  section(key: string, label = `${key} of ${this.label}`): Section {
    return new Section(this.origin, label, this.raw(key));
  }

  sections(key: string): Section[] {
    return this.list(key).map((item) => new Section(this.origin, `an entry of ${key} of ${this.label}`, item));
  }

  /** The entry of a list that has this name. The others may be broken in any way. */
  named(key: string, name: string): Section | undefined {
    const entry = this.list(key).find((item) => nameOf(item) === name);
    return entry === undefined ? undefined : new Section(this.origin, `${key} ${quote(name)}`, entry);
  }

  names(key: string): string[] {
    return this.list(key).flatMap((item) => nameOf(item) ?? []);
  }

  fault(what: string): Error {
    return new Error(`kubeconfig ${this.origin}${this.label && `: ${this.label}`} ${what}`);
  }

  private wrong(key: string, expected: string): Error {
    return this.fault(`has a value for ${quote(key)} that is not ${expected}`);
  }

  private list(key: string): unknown[] {
    if (!this.has(key)) return [];
    const value = this.raw(key);
    if (!Array.isArray(value)) throw this.wrong(key, 'a list');
    return value;
  }
}

/** One context of a kubeconfig. */
export interface Identity {
  cluster: Section;
  user: Section;
  namespace: string;
}

export interface Choice {
  /** Replaces `current-context`. */
  context?: string;
  /** Refuses YAML's aliases, with which a short text can take any time to read. */
  untrusted?: boolean;
}

function parse({ origin, text }: KubeconfigText, untrusted: boolean): Section {
  let fields: unknown;
  try {
    // As kubectl does: the last of two equal keys wins, `<<` merges, and documents after the first are ignored.
    const [document] = yamlDocuments(text, { uniqueKeys: false, merge: !untrusted });
    fields = document?.toJS({ maxAliasCount: untrusted ? 0 : 10_000 });
  } catch (error) {
    const alias = `it has a YAML alias that ${untrusted ? 'is not allowed here' : 'cannot be resolved'}`;
    // With no cause, since the parser's own messages may quote a credential.
    throw new Error(`kubeconfig ${origin}: ${error instanceof YamlError ? error.message : alias}`);
  }
  return new Section(origin, '', fields);
}

/** Picks a context by kubectl's rule for several files: the first to define a name wins. */
export function identityFrom(texts: KubeconfigText[], { context: wanted, untrusted = false }: Choice): Identity {
  const configs = texts.map((text) => parse(text, untrusted));
  const where = `kubeconfig ${texts.map(({ origin }) => origin).join(', ')}`;
  const choices = (kind: string): string => {
    const names = configs.flatMap((config) => config.names(`${kind}s`));
    return `its ${kind}s: ${names.slice(0, 5).map(quote).join(', ') || 'none'}${names.length > 5 ? ' and more' : ''}`;
  };
  const find = (kind: string, name: string): Section => {
    const entry = configs.map((config) => config.named(`${kind}s`, name)).find(Boolean);
    if (!entry) throw new Error(`${where} has no ${kind} ${quote(name)} (${choices(kind)})`);
    return entry.section(kind, `${kind} ${quote(name)}`);
  };

  const name = wanted ?? configs.map((config) => config.text('current-context')).find(Boolean);
  if (!name) throw new Error(`${where} has no current-context (${choices('context')})`);
  const context = find('context', name);
  const [cluster, user] = [context.text('cluster'), context.text('user')];
  if (!cluster) throw context.fault('names no cluster');
  return {
    cluster: find('cluster', cluster),
    user: user ? find('user', user) : new Section(context.origin, 'the user', {}),
    namespace: context.text('namespace') ?? 'default',
  };
}
