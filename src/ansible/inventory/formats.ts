export const INVENTORY_FORMATS = ['json', 'yaml', 'roster', 'ssh_config'] as const;

export type InventoryFormat = (typeof INVENTORY_FORMATS)[number];

/** Starts each of the comment lines in which a static form has its warnings. */
export const WARNING_LEAD = '# warning: ';

/** Each form carries its warnings, since an inventory script has nowhere else to put them. */
export function warningsIn(text: string, format: InventoryFormat): string[] {
  if (format === 'json')
    return (JSON.parse(text) as { _meta: { warnings: string[] } })._meta.warnings;
  const comments = text.split('\n').filter((line) => line.startsWith(WARNING_LEAD));
  return comments.map((line) => line.slice(WARNING_LEAD.length));
}
