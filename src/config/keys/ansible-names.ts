const RESERVED_GROUPS = ['all', 'ungrouped', '_meta'];

export const isIdentifier = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

/** Turns text into a group name in the way of Ansible's `constructed` plugin. */
export const toGroupName = (text: string): string => text.replace(/^\d|\W/gu, '_');

export function groupNameProblem(name: string): string | undefined {
  if (RESERVED_GROUPS.includes(name) || name.startsWith('__ansible_')) {
    return `Ansible keeps the name "${name}" for itself. Give the group another.`;
  }
  if (isIdentifier(name)) return undefined;
  return `${JSON.stringify(name)} cannot name a group. Use letters, digits and "_", and no digit first.`;
}
