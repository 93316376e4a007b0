import { flag, section } from '../../config/values.ts';

export const PLACEMENT_CONFIG = {
  placement: section({
    spread: flag.prefault('true'),
    holdZone: flag.prefault('true'),
    returnHome: flag.prefault('true'),
  }).prefault({}),
};
