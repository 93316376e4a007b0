import { hash, timingSafeEqual, X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Clock } from '../../informers/clock.ts';

/** What a Secret or its folder holds. */
export interface Material {
  cert: string;
  key: string;
  token: string;
}

interface Version extends Material {
  digest: Buffer;
  context: SecureContext;
  replacedAt?: number;
}

/** API servers go on with the former token and authority until their configuration has been changed too. */
const OVERLAP = 300_000;
const MOST_VERSIONS = 4;

const digestOf = (token: string): Buffer => hash('sha256', token, 'buffer');

function isTrusted({ cert }: Material, caBundle: string): boolean {
  const certificatesIn = (pem: string): X509Certificate[] =>
    (pem.match(/-+BEGIN CERTIFICATE[^]+?END CERTIFICATE-+/g) ?? []).map((each) => new X509Certificate(each));
  const authorities = certificatesIn(caBundle);
  return certificatesIn(cert).some((link) => authorities.some(({ publicKey }) => link.verify(publicKey)));
}

/** The webhooks' certificate and token, and for a while those that they replaced. */
export class Credentials {
  /** The newest first. */
  private versions: Version[] = [];
  private trusted?: Version;
  private lastRead: Promise<unknown> = Promise.resolve();
  private nextRead?: Promise<void>;

  /** `readBundle` asks which authorities the API servers trust now. Without it, the newest certificate is shown. */
  constructor(
    private readonly clock: Clock,
    private readonly readBundle?: () => Promise<string>,
  ) {}

  /** What is left out stays as it is. It throws, and changes nothing, if the result is unusable. */
  offer(change: Partial<Material>): Material {
    const [newest] = this.versions;
    const { cert = newest?.cert ?? '', key = newest?.key ?? '', token = newest?.token ?? '' } = change;
    if (!/^[\w-]{16,}$/.test(token)) throw new Error('the token must be at least 16 letters, digits, "-" or "_"');
    if (!cert.trim() || !key.trim()) throw new Error('the certificate or its key is empty');
    const version = { cert, key, token, digest: digestOf(token), context: createSecureContext({ cert, key }) };
    const former = this.versions
      .filter((each) => each.cert !== cert || each.token !== token)
      .map((each) => ({ ...each, replacedAt: each.replacedAt ?? this.clock.now() }));
    this.versions = [version, ...former].slice(0, MOST_VERSIONS);
    return version;
  }

  isNewest(change: Partial<Material>): boolean {
    return (['cert', 'token'] as const).every((part) => [undefined, this.versions[0]?.[part]].includes(change[part]));
  }

  accepts(token: string): boolean {
    const given = digestOf(token);
    return this.inForce().some(({ digest }) => timingSafeEqual(digest, given));
  }

  /** For a new connection. Only in the midst of a change does it make a request. */
  async context(): Promise<SecureContext | undefined> {
    const [newest, ...former] = this.inForce();
    if (former.some(({ cert }) => cert !== newest?.cert) && this.trusted !== newest) await this.findTrusted();
    const versions = this.inForce();
    return (versions.find(({ cert }) => cert === this.trusted?.cert) ?? versions[0])?.context;
  }

  private inForce(): Version[] {
    return this.versions.filter(({ replacedAt = Infinity }) => this.clock.now() - replacedAt < OVERLAP);
  }

  /** Callers share reads, one at a time; but not one that began before they came, since their server may know more. */
  private findTrusted(): Promise<void> {
    const read = async (): Promise<void> => {
      this.nextRead = undefined;
      const bundle = (await this.readBundle?.()) ?? '';
      this.trusted = this.inForce().find((version) => isTrusted(version, bundle));
    };
    // If it fails, the last answer stands.
    this.nextRead ??= this.lastRead.then(read).catch(() => undefined);
    this.lastRead = this.nextRead;
    return this.nextRead;
  }
}
