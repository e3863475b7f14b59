// Keeps what tsc has worked out for as long as the commit lasts. Vitest has it written into node_modules,
// which is restored after each attempt, so every recheck would check the whole project from scratch.
'use strict';
const { cpSync, existsSync } = require('fs');
const { dirname } = require('path');

/** tsc compares the file with the sources' content, and ignores one that is cut short. */
function keepTscCache(vitestManifest) {
  if (!process.env.SHARDGATE_CACHE) return;
  const copy = (from, to) => existsSync(from) && cpSync(from, to);
  // Older versions keep it beside their own bundled code.
  for (const folder of ['dist', 'dist/chunks', 'dist/vendor']) {
    const used = `${dirname(vitestManifest)}/${folder}/tsconfig.tmp.tsbuildinfo`;
    const kept = `${process.env.SHARDGATE_CACHE}/tsc${process.cwd()}/${folder}/tsbuildinfo`;
    copy(kept, used);
    process.on('exit', () => copy(used, kept));
  }
}

module.exports = { keepTscCache };
