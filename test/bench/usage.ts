// What the kernel says a process has used, in all of its threads.
import { readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export function cpuMs({ pid }) {
  const afterName = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  const [user, system] = afterName.slice(11, 13).map(Number);
  return (user + system) * MS_PER_TICK;
}

function megabytes(pid, field) {
  const [, kibibytes] = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return (kibibytes * 1024) / 1e6;
}

export const residentMB = ({ pid }) => megabytes(pid, 'VmRSS');
export const peakMB = ({ pid }) => megabytes(pid, 'VmHWM');
