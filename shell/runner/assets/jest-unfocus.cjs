// Runs in each file's sandbox. A forgotten .only would skip its siblings and pass, so all tests run.
'use strict';
for (const symbol of Object.getOwnPropertySymbols(globalThis)) {
  if (symbol.description === 'JEST_STATE_SYMBOL') {
    Object.defineProperty(globalThis[symbol], 'hasFocusedTests', { get: () => false, set() {} });
  }
}
