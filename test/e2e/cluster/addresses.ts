// These exist only inside the two machines, which have no route out.
export const CONTROL_IP = '192.0.2.1';
export const nodeIP = (index) => `192.0.2.${100 + index}`;
export const PREFIX_LENGTH = 24;

export const KUBERNETES_SERVICE_IP = '10.96.0.1';

export const NODE_NAME = 'drifter';
