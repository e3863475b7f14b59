// Jest's last hook, after the global teardown. A leaked handle gets a second, where --forceExit
// would give none and so hide an error that a timer is about to throw.
'use strict';
const report = require('./js-report.cjs');

module.exports = (results) => {
  report.emit({ event: 'done', yielded: report.mustYield() });
  setTimeout(() => process.exit(), 1000).unref();
  return results;
};
