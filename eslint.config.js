import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const forbid = (regex, message) => ({
  '@typescript-eslint/no-restricted-imports': [
    'error',
    { patterns: [{ regex, message, allowTypeImports: true }] },
  ],
});

export default defineConfig(
  { ignores: ['dist', '.cache', '.tap', 'release'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  // tsc does not read the tests, so nothing else would catch a misspelt name there.
  { files: ['test/**'], rules: { 'no-undef': 'error' } },
  {
    files: ['src/**'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unnecessary-condition': 'error',
    },
  },
  {
    files: ['src/policy/**', 'src/admission/{review,mutate,validate}.ts'],
    rules: {
      ...forbid(
        '^(node:|fastify|@kubernetes|\\.\\./(cluster|watcher|tls|telemetry|clock))',
        'Decisions are pure.',
      ),
      'no-restricted-globals': ['error', 'process', 'performance', 'setTimeout'],
    },
  },
  {
    files: ['src/{watcher,tls,telemetry}/**', 'src/admission/{body,routes}.ts'],
    rules: forbid('^\\.\\./(admission|check|flags|serve|tls)', 'Imports point one way.'),
  },
  {
    files: ['src/cluster/**'],
    rules: forbid('^\\.\\./(admission|watcher|tls|check)', 'Imports point one way.'),
  },
);
