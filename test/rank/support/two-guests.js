// Two guests as a cluster: guest1 logs in to guest2 over eth0, and rxe2 is Soft-RoCE on eth1. The cables are
// Unix sockets between the two emulators, so neither guest has a route anywhere else.

import { execFileSync } from 'node:child_process';

/** QEMU's arguments for guest 1, which must boot first, or guest 2. */
export function cableFor(number, directory) {
  const card = (index) =>
    `-netdev stream,id=n${index},server=${number === 1 ? 'on' : 'off'},addr.type=unix,addr.path=${directory}/cable${index} ` +
    `-device virtio-net-pci,netdev=n${index},mac=02:00:00:00:0${index}:0${number}`;
  return `${card(0)} ${card(1)}`;
}

export async function joinGuests(guests, directory) {
  const key = `${directory}/key`;
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const setUp = (number) => [
    `hostname guest${number}`,
    `printf '127.0.0.1 localhost\\n10.88.0.1 guest1\\n10.88.0.2 guest2\\n' >/etc/hosts`,
    `ip addr add 10.88.0.${number}/24 dev eth0; ip link set eth0 up`,
    `ip addr add 10.89.0.${number}/24 dev eth1; ip link set eth1 up`,
    'rdma link add rxe2 type rxe netdev eth1',
    'mkdir -p /root/.ssh /run/sshd; mount -t tmpfs -o mode=700 keys /root/.ssh; cd /root/.ssh',
    `install -m 600 ${key} id_ed25519; cp ${key}.pub authorized_keys; echo "guest2 $(cat ${key}.pub)" >known_hosts`,
    number === 2 ? '/usr/sbin/sshd -f /dev/null -h /root/.ssh/id_ed25519 -o StrictModes=no' : 'true',
  ];
  await Promise.all(guests.map((guest, index) => guest.shell(setUp(index + 1).join('; '))));
}
