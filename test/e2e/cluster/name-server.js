// Knows no name. SIGUSR2 makes it keep its answers back, and SIGHUP makes it send them.
import { createSocket } from 'node:dgram';

const RESPONSE_FLAG = 0x80;
const RECURSIVE_NO_SUCH_NAME = 0x83;

const socket = createSocket('udp4');
let withheld;

socket.on('message', (query, { port, address }) => {
  query[2] |= RESPONSE_FLAG;
  query[3] = RECURSIVE_NO_SUCH_NAME;
  const answer = () => socket.send(query, port, address);
  if (withheld) withheld.push(answer);
  else answer();
});
process.on('SIGUSR2', () => (withheld ??= []));
process.on('SIGHUP', () => {
  for (const answer of withheld ?? []) answer();
  withheld = undefined;
});
socket.bind(53, process.argv[2]);
