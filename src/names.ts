/** The key that Tigera's operator uses for the same purpose. Any value but `true` opts a pod out. */
export const LABEL = 'operator.tigera.io/hostNetworked';

export const ANNOTATION_PREFIX = 'hostdrift/';
export const RECOVERY_ANNOTATION = 'hostdrift/recovery';
export const RESTART_ON_ANNOTATION = 'hostdrift/restart-on';

/** Every annotation that hostdrift reads, with its valid values. */
export const ANNOTATIONS: ReadonlyMap<string, readonly string[]> = new Map([
  [RECOVERY_ANNOTATION, ['always', 'never']],
  [RESTART_ON_ANNOTATION, ['pod-cidr']],
]);

/** Of the default namespace, the Deployment, the Service, the Lease, the switch and both webhook configurations. */
export const NAME = 'hostdrift';
/** The chart sets it to NAME on hostdrift's own pods. */
export const NAME_LABEL = 'app.kubernetes.io/name';
export const CA_SECRET = 'hostdrift-tls';
export const STATE = 'hostdrift-state';
export const SWITCH_KEY = 'recovery';
