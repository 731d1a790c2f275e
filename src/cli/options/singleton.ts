// An MPICH program that was started with no launcher runs `mpiexec -pmi_args PORT INTERFACE KEY PID` when it first
// needs one, as for a spawn, and waits for it on that port. We run an ordinary job of one rank, and that rank
// stands in for the program: it passes the bytes between the program and its own PMI descriptor.

import { UserError } from '../../core/user-error.ts';

/** It ends when the program closes its side. */
const RELAY = `exec 4<>"/dev/tcp/127.0.0.1/$0" || exit
echo cmd=singinit authtype=none >&4
read -r _ <&4
echo "cmd=singinit_info versionok=yes stdio=no kvsname=$PMIX_NAMESPACE" >&4
cat <&3 >&4 &
cat <&4 >&3
kill $!`;

/** The command line for a singleton's job. Any other is returned as it is. */
export function forSingleton(args: readonly string[]): readonly string[] {
  const at = args[0] === '-v' ? 1 : 0;
  if (args[at] !== '-pmi_args') return args;
  const port = args[at + 1] ?? '';
  if (!/^\d{1,5}$/.test(port)) throw new UserError("-pmi_args must be followed by a singleton's port");
  const here = ['-rmk', 'user', '-hosts', 'localhost', '-np', '1', '--bind-to', 'none', '--stdin', 'none'];
  return [...args.slice(0, at), ...here, '/bin/bash', '--norc', '-pc', RELAY, port];
}
