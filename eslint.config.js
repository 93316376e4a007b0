import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const forbid = (...patterns) => ({
  '@typescript-eslint/no-restricted-imports': [
    'error',
    {
      patterns: [
        ...patterns,
        { regex: '(^|/)(hack|test)/', message: 'The product does not depend on its lab or its tests.' },
        {
          regex: '^@kubernetes/client-node$',
          allowTypeImports: true,
          message: 'Its index costs 70 MiB: import the one module that you need.',
        },
      ],
    },
  ],
});
const upward = (folders) => ({ regex: `(^|/)(${folders})/`, message: 'Imports run ccm -> providers -> informers.' });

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
  { files: ['informers/**'], rules: forbid(upward('ccm|providers')) },
  { files: ['providers/**'], rules: forbid(upward('ccm')) },
  {
    files: ['ccm/**'],
    rules: forbid({ regex: 'providers/kubevirt/', message: 'Only ccm/manager.ts knows the KubeVirt provider.' }),
  },
  { files: ['ccm/manager.ts'], rules: forbid() },
);
