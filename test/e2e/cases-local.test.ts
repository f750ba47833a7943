import { testEveryCase } from './cases.ts';

testEveryCase('local');
