import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import tseslint from 'typescript-eslint';

const FORBIDDEN = [
  { regex: '(^|/)(hack|test)/', message: 'The product does not depend on its lab or its tests.' },
  {
    regex: '^@kubernetes/client-node$',
    allowTypeImports: true,
    message: 'Its index costs 70 MiB: import the one module that you need.',
  },
];

/** Imports run down this list, and never up. */
const LAYERS = [
  'ccm/commands',
  'ccm/admission',
  'ccm/fleet',
  'ccm/tenant',
  'ccm/controllers',
  'ccm/state',
  'ccm/scheduling',
  'ccm/config',
  'ccm/runtime',
  'ccm/telemetry',
  'providers',
  'informers/cache',
  'informers/api',
];
const paths = (layers) => layers.map((layer) => `./${layer}`);
const zones = [
  ...LAYERS.map((layer, index) => ({
    target: `./${layer}`,
    from: ['./ccm/main.ts', ...paths(LAYERS.slice(0, index))],
    message: 'Imports run down the list in docs/architecture.md.',
  })),
  { target: './informers/*.ts', from: paths(LAYERS), message: 'Every layer may import these, so they import none.' },
];

export default defineConfig(
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  {
    files: ['{ccm,providers,informers,hack}/**/*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // The Kubernetes client declares plain JSON shapes as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-misused-spread': 'off',
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    },
  },
  {
    files: ['test/**/*.ts'],
    extends: [tseslint.configs.recommended],
  },
  {
    files: ['**/*.ts'],
    plugins: { 'import-x': importX },
    settings: { 'import-x/extensions': ['.ts'], 'import-x/resolver-next': [createNodeResolver()] },
    rules: { 'import-x/no-cycle': ['error', { includeTypes: true, ignoreExternal: true }] },
  },
  {
    files: ['{ccm,providers,informers}/**/*.ts'],
    rules: {
      // `void` would hide a promise from no-floating-promises. Work that nobody awaits goes to `inBackground`.
      'no-void': 'error',
      'import-x/no-restricted-paths': ['error', { basePath: import.meta.dirname, zones }],
      '@typescript-eslint/no-restricted-imports': ['error', { patterns: FORBIDDEN }],
    },
  },
  // It gathers each feature's config.ts. The rule against cycles keeps those from importing what reads the config.
  { files: ['ccm/config/schema.ts'], rules: { 'import-x/no-restricted-paths': 'off' } },
  // A feature's part of a command is in the feature's folder, and belongs to the layer of commands.
  { files: ['ccm/controllers/**/{status,doctor,cleanup}.ts'], rules: { 'import-x/no-restricted-paths': 'off' } },
);
