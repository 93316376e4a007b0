import type { V1Status } from '@kubernetes/client-node';

/** The API server answered, and the answer was a refusal. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    readonly status: V1Status,
    /** The milliseconds that the server asked us to wait before this request is made again. */
    readonly retryAfter?: number,
  ) {
    super(`HTTP ${code}${typeof status.message === 'string' ? `: ${status.message.slice(0, 600)}` : ''}`);
  }
}

/** An answer was larger than we hold in memory. */
export class TooLarge extends Error {}

/** The request was not sent, because the server is away or its lane is paused. `back` settles when that is over. */
export class Away extends Error {
  constructor(
    message: string,
    readonly back: Promise<void>,
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Admission said no. A webhook or a policy may pick the status, 401 included, which then says nothing of credentials. */
export function isDenial(error: unknown): boolean {
  const denial = /admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '[^']*'.* denied request/;
  return error instanceof ApiError && denial.test(error.message);
}

/** The server understood the request and will not take it as it is: RBAC, quota, admission or validation. */
export function isRefusal(error: unknown): error is ApiError {
  return hasCode(error, 400, 403, 413, 422) || (isDenial(error) && !isOverload(error) && !hasCode(error, 404, 409));
}

/** The server, or something behind it, could not serve the request just now. */
export function isOverload(error: unknown): error is ApiError {
  return error instanceof ApiError && (error.code === 429 || error.code >= 500);
}

/** True only if the server names the object as missing. A proxy, or a server without the CRD, also answers 404. */
export function isAbsent(error: unknown, name: string): boolean {
  return hasCode(error, 404) && error.status.details?.name === name;
}

export function messageOf(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return (error.errors as unknown[]).map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** The server does not have this kind of object at all. */
export class NotInstalled extends Error {}
