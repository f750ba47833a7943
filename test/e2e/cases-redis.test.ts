import { testEveryCase } from './cases.ts';

testEveryCase('redis');
