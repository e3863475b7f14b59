// Turns Jest's results into events.
'use strict';
const report = require('./js-report.cjs');

const statuses = { passed: 'passed', pending: 'skipped', skipped: 'skipped', todo: 'skipped', disabled: 'skipped' };

function identify({ path, context }, { ancestorTitles = [], title }) {
  return { file: report.local(path), name: report.testName(context.config.displayName?.name, [...ancestorTitles, title]) };
}

function testEvent(test, result) {
  return {
    event: 'test',
    ...identify(test, result),
    status: statuses[result.status] ?? 'failed',
    message: result.failureMessages?.join('\n'),
    retried: result.invocations > 1,
  };
}

module.exports = class {
  onRunStart() {
    report.emit({ event: 'ready' });
  }

  onTestFileStart(test) {
    this.running = test;
    this.began = report.seconds();
    report.dropDrafts();
    report.emit({ event: 'start', file: report.local(test.path) });
  }

  // The test that Jest passes to these two has its runner's first project, not its own.
  onTestCaseStart(test, start) {
    if (test.path === this.running?.path) report.draft({ event: 'run', ...identify(this.running, start) });
  }

  onTestCaseResult(test, result) {
    if (test.path === this.running?.path && !(result.invocations > 1)) report.draft(testEvent(this.running, result));
  }

  onTestFileResult(test, { testResults, testExecError, failureMessage, numFailingTests }) {
    const file = report.local(test.path);
    this.running = undefined;
    report.dropDrafts();
    for (const result of testResults) report.emit(testEvent(test, result));
    if (testExecError || (numFailingTests > 0 && !report.failing(file))) {
      const reason = testResults.length === 0 ? 'load-error' : 'failed';
      report.emit({ event: 'fault', file, reason, message: failureMessage || testExecError?.message });
    }
    report.emit({ event: 'end', file, seconds: report.seconds() - this.began });
  }
};
