// RequiredRSASize, for keys in the form that they have on the wire.

/** False for a key that is not RSA. The fields are the type, the exponent and the modulus. */
export function isShortRsaKey(blob: Buffer, minimumBits: number): boolean {
  if (blob.toString('latin1', 0, 11) !== '\0\0\0\x07ssh-rsa') return false;
  const modulus = blob.subarray(11 + 4 + blob.readUInt32BE(11) + 4);
  return BigInt(`0x0${modulus.toString('hex')}`).toString(2).length < minimumBits;
}
