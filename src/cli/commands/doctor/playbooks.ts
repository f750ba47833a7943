import type { Playbook } from '../../../config/model/playbook.ts';
import { problemsOf } from '../../../ansible/playbooks/installation.ts';
import { type DoctorFinding, findingsOf } from './finding.ts';

export async function checkPlaybooks(playbooks: Playbook[]): Promise<DoctorFinding[]> {
  if (playbooks.length === 0) return [];
  const found = findingsOf('playbooks');
  const problems = await problemsOf(playbooks);
  if (problems.length > 0) return problems.map(({ message }) => found.failed(message));
  return [
    found.ok(`Ansible and the files of ${playbooks.map(({ name }) => name).join(', ')} are there.`),
  ];
}
