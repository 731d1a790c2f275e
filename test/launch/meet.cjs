// Meets at MASTER_ADDR and MASTER_PORT, as torch.distributed does: rank 0 prints what each rank sends.

const { connect, createServer } = require('node:net');

const { RANK, LOCAL_RANK, WORLD_SIZE, LOCAL_WORLD_SIZE, GROUP_RANK, MASTER_ADDR, MASTER_PORT } = process.env;

if (RANK === '0') {
  let left = Number(WORLD_SIZE);
  const server = createServer((socket) => {
    socket.on('data', (line) => process.stdout.write(line));
    if (--left === 0) server.close();
  }).listen(MASTER_PORT);
}

(function call(tries) {
  const socket = connect(MASTER_PORT, MASTER_ADDR);
  socket.on('connect', () =>
    socket.end(`${RANK} ${LOCAL_RANK} ${WORLD_SIZE} ${LOCAL_WORLD_SIZE} ${GROUP_RANK}\n`),
  );
  socket.on('error', () => (tries > 0 ? setTimeout(call, 50, tries - 1) : process.exit(1)));
})(400);
