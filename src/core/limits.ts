// Input past these is refused at once. Each is well above what the largest machines bring.

export const MAX_HOSTS = 100_000;
export const MAX_RANKS = 16_000_000;
/** PMIx holds a local rank in 16 bits. */
export const MAX_RANKS_PER_HOST = 65_535;
