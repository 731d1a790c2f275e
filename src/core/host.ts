/** A host as the user named it. The name is opaque: it is never shortened, and is never shell text. */
export interface HostAddress {
  readonly name: string;
  readonly user?: string;
  readonly port?: number;
}

/** Equal for two addresses exactly when they were written alike. */
export function addressKey({ name, user, port }: HostAddress): string {
  return `${user ?? ''}@${name}:${port ?? ''}`;
}
