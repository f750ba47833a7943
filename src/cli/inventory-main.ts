#!/usr/bin/env node
// Node reads the source maps only of modules that are loaded after this.
process.setSourceMapsEnabled(true);
const { runForAnsible } = await import('./program.ts');
await runForAnsible();
