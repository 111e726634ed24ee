// V8 sizes its heap by the machine's memory, and would let garbage take more than all that hostdrift keeps.
// It is set from inside, since nothing passes flags to Node portably for an installed command.
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

/** V8 keeps two of these. With half as much, large reviews outlive it and cost up to a sixth more CPU. */
const YOUNG_SPACE_BYTES = 8 * 1024 * 1024;
/** By this much over what is in use, before the old space is collected. V8 allows up to 300. */
const OLD_SPACE_GROWTH_PERCENT = 15;

function youngSpaceBytes(): number {
  const space = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
  return space ? space.space_used_size + space.space_available_size : 0;
}

/** Sets no limit: a cluster or a review that needs more memory still gets it. */
export function keepHeapSmall(): void {
  setFlagsFromString(`--heap-growing-percent=${OLD_SPACE_GROWTH_PERCENT}`);
  // Waking other threads costs more than they save on so small a space.
  setFlagsFromString('--no-parallel-scavenge');
  // The compiler's threads never give back what their largest job took. This is half the usual size.
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=460');

  // `--max-semi-space-size` is read only at launch, but the growth factor at each growth. V8 shrinks the space
  // when idle, so growth is allowed again after any collection that leaves it small.
  const allowGrowth = (allowed: boolean): void =>
    setFlagsFromString(`--semi-space-growth-factor=${allowed ? 2 : 1}`);
  allowGrowth(false);
  new PerformanceObserver(() => allowGrowth(youngSpaceBytes() <= YOUNG_SPACE_BYTES / 2)).observe({
    type: 'gc',
  });
}
