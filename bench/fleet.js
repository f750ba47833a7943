/** The fleet that every client makes: machines over three zones, each with an address of its name. */
export const REGION = 'europe-west4';
const ZONES = ['a', 'b', 'c'].map((letter) => `${REGION}-${letter}`);

export const machineName = (index) => `vm-${String(index).padStart(5, '0')}`;
export const zoneOf = (index) => ZONES[index % ZONES.length];
