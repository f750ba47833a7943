import { writePrunedSchema } from './schema.ts';

writePrunedSchema();
