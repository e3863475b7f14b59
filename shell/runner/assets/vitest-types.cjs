// Sorts out the errors of Vitest's type checker, which reads the whole project whichever files are asked for.
'use strict';
const report = require('./js-report.cjs');
const { pathOf, projectOf } = require('./vitest-control.cjs');

const checksTypes = (spec) => (spec.pool ?? spec[2]?.pool) === 'typescript';

/**
 * Left to Vitest, an error outside the chosen files belongs to no file, and so would be laid on each in turn.
 * One in another type test is left to that test's shard. Any other fails a test that is named for its
 * place, in the project's first chosen type test.
 */
function placeTypeErrors(vitest, chosen, all) {
  const carriers = chosen.filter(checksTypes);
  if (carriers.length === 0) return;
  const catchError = vitest.state.catchError.bind(vitest.state);
  vitest.state.catchError = (error, type) => {
    const fail = (carrier, name) => report.emit({
      event: 'test', file: report.local(pathOf(carrier)), id: name, name, status: 'failed', message: describe(error),
    });
    if (type === 'Typecheck Error') return fail(carriers[0], '(type checker)');
    const carrier = carriers.find((spec) => projectOf(spec).typechecker?.getResult().sourceErrors.includes(error));
    const path = error?.stacks?.[0]?.file;
    if (!carrier || !path) return catchError(error, type);
    const tested = all.some((spec) => checksTypes(spec) && pathOf(spec) === path && projectOf(spec) === projectOf(carrier));
    return tested && !report.wants(path) ? undefined : fail(carrier, `(types in ${report.local(path)})`);
  };
}

function describe({ message, stacks: [place] = [] }) {
  return place ? `${report.local(place.file)}:${place.line}:${place.column}: ${message}` : message;
}

module.exports = { checksTypes, placeTypeErrors };
