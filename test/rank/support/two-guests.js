// Two guests as a cluster: guest1 logs in to guest2 over eth0, and rxe2 is Soft-RoCE on eth1. The cables are
// Unix sockets of ours, so neither guest has a route anywhere else.

import { execFileSync } from 'node:child_process';
import { createServer } from 'node:net';

/** Joins the first two emulators that connect. Each sends its frames after their length in four bytes. */
export class Cable {
  /** Longer frames are lost, as at a switch with too small an MTU. */
  longestFrame = Infinity;
  #ends = [];

  constructor(directory, index) {
    this.index = index;
    this.path = `${directory}/cable${index}`;
    this.server = createServer((socket) => this.#plugIn(socket)).listen(this.path);
  }

  /** QEMU's arguments for guest 1 or 2. */
  cardFor(number) {
    const { index, path } = this;
    const card = `-device virtio-net-pci,netdev=n${index},mac=02:00:00:00:0${index}:0${number}`;
    return `-netdev stream,id=n${index},server=off,addr.type=unix,addr.path=${path} ${card}`;
  }

  #plugIn(socket) {
    const other = 2 - this.#ends.push(socket);
    let held = Buffer.alloc(0);
    socket
      .on('error', () => {})
      .on('data', (chunk) => {
        held = Buffer.concat([held, chunk]);
        for (let length; held.length >= 4 && held.length >= 4 + (length = held.readUInt32BE());) {
          if (length <= this.longestFrame) this.#ends[other]?.write(held.subarray(0, 4 + length));
          held = held.subarray(4 + length);
        }
      });
  }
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
