// Joins a socket file to a local port, since a file crosses network namespaces.
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [path, port] = process.argv.slice(2);
createServer((caller) => pipeline(caller, connect(Number(port), '127.0.0.1'), caller, () => {})).listen(path);
